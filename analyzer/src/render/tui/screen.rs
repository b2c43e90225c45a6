//! Lays a frame out on the terminal.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Text};
use ratatui::widgets::{Block, Borders, Row, Sparkline, Table, TableState};

use crate::base::text::printable;
use crate::base::units::{Bytes, Count, Duration};
use crate::measure::series::fit;
use crate::report::State;
use crate::report::live::{DeviceRow, Frame, NO_MEMORY_YET, SiteRow};

/// From this width on, the two tables of sites stand side by side.
const WIDE: u16 = 130;
const AXIS_WIDTH: u16 = 10;

type Canvas<'a> = ratatui::Frame<'a>;

/// `frame` is `None` until the log has been read once.
pub(super) fn draw(canvas: &mut Canvas, frame: Option<&Frame>, chosen: usize) {
    let [body, keys] = Layout::vertical([Fill(1), Length(1)]).areas(canvas.area());
    let devices = frame.map_or(&[][..], |frame| &frame.devices);
    let help = if devices.len() > 1 { "↑↓ choose a device   q quit" } else { "q quit" };
    canvas.render_widget(help.dim(), keys);
    let Some(row) = devices.get(chosen) else {
        return canvas.render_widget(frame.map_or("Reading the log…", |_| NO_MEMORY_YET), body);
    };
    let listed =
        if devices.len() > 1 { devices.len().min(usize::from(body.height / 4)) + 2 } else { 0 };
    let [list, summary, chart, sites] =
        Layout::vertical([Length(listed as u16), Length(3), Fill(2), Fill(3)]).areas(body);
    draw_devices(canvas, list, devices, chosen);
    draw_summary(canvas, summary, row);
    draw_chart(canvas, chart, row);
    let growing_lines = (row.growing.len() as u16 + 2).min(sites.height / 2);
    let [largest, growing] = match sites.width >= WIDE {
        true => Layout::horizontal([Fill(1), Fill(1)]).spacing(2).areas(sites),
        false => Layout::vertical([Fill(1), Length(growing_lines)]).areas(sites),
    };
    draw_sites(canvas, largest, "Largest sites", &row.largest, false);
    draw_sites(canvas, growing, "Fastest-growing sites", &row.growing, true);
}

fn section(title: &str) -> Block<'static> {
    let title = format!("{title} ").bold().not_dim();
    Block::new().borders(Borders::TOP).border_style(Style::new().dim()).title(title)
}

fn right(text: impl ToString) -> Line<'static> {
    Line::from(text.to_string()).right_aligned()
}

fn alarm(row: &DeviceRow) -> Style {
    if row.is_filling() { Style::new().yellow().bold() } else { Style::new() }
}

fn draw_devices(canvas: &mut Canvas, area: Rect, devices: &[DeviceRow], chosen: usize) {
    let cells = |row: &DeviceRow| {
        let left =
            row.time_left().map_or(row.state_word().into(), |left| format!("full in {left}"));
        let figures = [row.in_use_bytes, row.peak_in_use_bytes].map(|bytes| right(Bytes(bytes)));
        let cells = [row.title().into()].into_iter().chain(figures);
        Row::new(cells.chain([right(row.pace()), left.into()])).style(alarm(row))
    };
    let titles = [Line::default(), right("In use"), right("Peak"), right("Growth")];
    let name_width = devices.iter().map(|row| row.title().len()).max().unwrap_or(0);
    let widths = [Length(name_width as u16), Length(9), Length(9), Length(17), Fill(1)];
    let table = Table::new(devices.iter().map(cells), widths).header(Row::new(titles).dim());
    let table = table.column_spacing(2).row_highlight_style(Style::new().reversed());
    let area = Rect { height: area.height.saturating_sub(1), ..area };
    canvas.render_stateful_widget(table, area, &mut TableState::new().with_selected(chosen));
}

fn draw_summary(canvas: &mut Canvas, area: Rect, row: &DeviceRow) {
    let progress = match row.state {
        State::Running => row.progress().green(),
        State::Finished => row.progress().into(),
        State::Unfinished => row.progress().red(),
    };
    let program = row.program.rsplit('/').next().unwrap_or_default();
    let what = format!("  {}  {}", row.name.as_deref().unwrap_or_default(), program);
    let heading = vec![row.title().bold(), "  ".into(), progress, printable(&what).dim()];
    let lines = [Line::from(heading), row.levels().into(), Line::styled(row.outlook(), alarm(row))];
    canvas.render_widget(Text::from_iter(lines), area);
}

fn draw_chart(canvas: &mut Canvas, area: Rect, row: &DeviceRow) {
    let block = section("Memory in use");
    let [plot, times] = Layout::vertical([Fill(1), Length(1)]).areas(block.inner(area));
    canvas.render_widget(block, area);
    let columns = Layout::horizontal([Length(AXIS_WIDTH - 1), Fill(1)]).spacing(1);
    let ([axis, plot], [_, times]) = (columns.areas(plot), columns.areas(times));
    canvas.render_widget(right(Bytes(row.peak_in_use_bytes)).dim(), axis);
    // The widget multiplies in 64 bits.
    let shift = u64::BITS.saturating_sub(row.peak_in_use_bytes.leading_zeros() + 40);
    let bars: Vec<_> = fit(&row.history, plot.width.into()).iter().map(|it| it >> shift).collect();
    let chart = Sparkline::default().data(&bars).max(row.peak_in_use_bytes >> shift);
    canvas.render_widget(chart.cyan(), plot);
    canvas.render_widget(Duration(row.history_start_ns).to_string().dim(), times);
    canvas.render_widget(right(Duration(row.time_ns)).dim(), times);
}

fn draw_sites(canvas: &mut Canvas, area: Rect, title: &str, sites: &[SiteRow], with_pace: bool) {
    if sites.is_empty() {
        canvas.render_widget("none".dim(), section(title).inner(area));
        return canvas.render_widget(section(title), area);
    }
    let skipped = usize::from(!with_pace);
    let cells = |site: &SiteRow| {
        let figures = [right(site.pace()), right(Bytes(site.bytes)), right(Count(site.blocks))];
        Row::new(figures.into_iter().chain([printable(&site.site).into()]).skip(skipped))
    };
    let titles = [right("Growth"), right("Live"), right("Blocks"), "Site".into()];
    let widths = [Length(17), Length(9), Length(7), Fill(1)].into_iter().skip(skipped);
    let table = Table::new(sites.iter().map(cells), widths).column_spacing(2).block(section(title));
    canvas.render_widget(table.header(Row::new(titles.into_iter().skip(skipped)).dim()), area);
}

#[cfg(test)]
mod tests {
    use ratatui::Terminal;
    use ratatui::backend::TestBackend;

    use crate::base::units::MIB;
    use crate::report::live::tests::training;

    #[test]
    fn any_size_of_terminal_can_be_drawn() {
        let mut frame = training(40, true, |_| 16 * MIB);
        frame.devices.extend(training(1, true, |_| 0).devices);
        for (width, height) in [(0, 0), (1, 1), (12, 5), (80, 24), (200, 60)] {
            let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
            terminal.draw(|canvas| super::draw(canvas, Some(&frame), 0)).unwrap();
            let cells = terminal.backend().buffer().content().iter();
            let shown: String = cells.map(|cell| cell.symbol()).collect();
            assert_eq!(shown.contains("16.0 MiB a step    640 MiB"), width >= 80, "{shown}");
        }
    }
}
