use super::*;
use crate::measure::counters::matching;

const RAW: &str = include_str!("../../../../tests/device/exports/raw.csv");
const DETAILS: &str = include_str!("../../../../tests/device/exports/details.csv");
const SOURCE: &str = include_str!("../../../../tests/device/exports/source.csv");
const BLUR: &str = "void blur<float>(T1 *, int)";
const GATHER: &str = "gather(const float *, int)";

fn read(exports: &[&str]) -> Counters {
    let mut counters = Counters::default();
    exports.iter().for_each(|export| counters.add(export.as_bytes()).unwrap());
    counters
}

fn error(export: &str) -> String {
    format!("{:#}", Counters::default().add(export.as_bytes()).unwrap_err())
}

fn shares(kernel: &KernelCounters) -> Vec<(String, Option<u64>, f64)> {
    kernel.stalls().into_iter().map(|stall| (stall.reason, stall.samples, stall.percent)).collect()
}

#[test]
fn a_header_that_was_retyped_in_words_is_refused() {
    assert!(error(&RAW.replace('_', " ")).contains("no column has a metric's own name"));
}

#[test]
fn the_raw_page_sums_counts_and_weights_rates_by_time() {
    let counters = read(&[RAW]);
    let expected = Figures {
        launches: 2,
        duration_ns: Some(400_000),
        mean_duration_ns: Some(200_000),
        compute_throughput_percent: Some(75.0),
        l1_hit_percent: Some(50.0),
        l2_hit_percent: Some(60.0),
        dram_read_bytes: Some(10_000_000),
        dram_written_bytes: Some(2_000_000),
        dram_bytes_per_second: Some(30e9),
        bank_conflict_percent: Some(75.0),
        bank_conflict_ways: Some(4.0),
        instructions: Some(4000),
        warp_efficiency_percent: Some(100.0),
        sectors: Some(16_000),
        ideal_sectors: Some(16_000),
        memory_efficiency_percent: Some(100.0),
        ..Figures::default()
    };
    assert_eq!(counters.kernels[BLUR].figures(), expected);
    assert_eq!(shares(&counters.kernels[BLUR])[0], ("mio_throttle".into(), Some(300), 75.0));
    assert_eq!(counters.kernels[GATHER].figures().l2_hit_percent, None);
    assert_eq!(counters.overall().duration_ns, Some(1_650_500));
}

#[test]
fn a_name_with_a_line_break_loses_no_launch() {
    let broken = read(&[&RAW.replace("(T1 *, int)", "(T1 *,\n int)")]);
    let launches = |counters: &Counters| {
        counters.kernels.values().map(|kernel| kernel.figures().launches).collect::<Vec<_>>()
    };
    assert_eq!(launches(&broken), launches(&read(&[RAW])));
}

#[test]
fn the_details_page_tells_two_metrics_of_one_name_by_their_units() {
    let gather = &read(&[DETAILS]).kernels[GATHER];
    let figures = gather.figures();
    assert_eq!(figures.duration_ns, Some(1_250_000));
    assert_eq!(figures.memory_throughput_percent, Some(71.25));
    assert_eq!(figures.dram_bytes_per_second.map(f64::round), Some(799_680_000.0));
    assert_eq!(figures.warp_efficiency_percent, Some(50.0));
    assert_eq!(shares(gather)[0], ("long_scoreboard".into(), None, 90.0));
}

#[test]
fn the_source_page_counts_an_inlined_instruction_once() {
    let gather = &read(&[SOURCE]).kernels[GATHER];
    assert_eq!((gather.figures().launches, gather.samples()), (1, Some(1000)));
    assert_eq!(gather.figures().memory_efficiency_percent, Some(25.0));
    let hottest = &gather.hottest_instructions()[0];
    assert_eq!((&*hottest.code, hottest.percent), ("LDG.E R4, [R2.64]", 92.0));
    assert_eq!(hottest.top_stall.as_deref(), Some("long_scoreboard"));
    let lines = gather.hottest_lines();
    let places: Vec<&str> = lines.iter().map(|line| &*line.place).collect();
    assert_eq!(places, ["demo.cu:12", "pick.cuh:3", "demo.cu:11"]);
    assert_eq!(lines[2].code, r#"log("at", "x","y");"#);
}

#[test]
fn pages_of_one_report_complete_each_other() {
    for counters in [read(&[DETAILS, SOURCE, RAW]), read(&[&[RAW, DETAILS, SOURCE].concat()])] {
        let gather = &counters.kernels[GATHER];
        let figures = gather.figures();
        assert_eq!((figures.launches, gather.samples()), (1, Some(1000)));
        assert_eq!(figures.duration_ns, Some(1_250_500));
        assert_eq!(figures.memory_throughput_percent, Some(71.25));
    }
}

#[test]
fn a_german_locale_gives_the_same_figures() {
    let swap = |cell: &str| match cell.starts_with(|c: char| c.is_ascii_digit()) && cell != "9.0" {
        true => cell.replace(',', "_").replace('.', ",").replace('_', "."),
        false => cell.to_owned(),
    };
    let german = RAW.split('"').map(swap).collect::<Vec<_>>().join("\"");
    assert_eq!(read(&[&german]).overall(), read(&[RAW]).overall());
}

#[test]
fn a_summary_stands_for_all_its_invocations() {
    let summary = "Kernel Name,Invocations,Metric Name,Metric Unit,Minimum,Maximum,Average\n\
                   k(),4,gpu__time_duration.sum,usecond,1,3,2.5\n";
    let figures = read(&[summary]).overall();
    assert_eq!((figures.launches, figures.duration_ns), (4, Some(10_000)));
}

#[test]
fn bad_input_names_its_cause() {
    assert!(error("==ERROR== ERR_NVGPUCTRPERM\n").contains("ERR_NVGPUCTRPERM"));
    assert!(error(&RAW.replace("\"us\"", "\"furlong\"")).contains("gpu__time_duration.sum"));
    assert!(error(&RAW.replace("300.000000", "soon")).starts_with("line 7"));
    assert!(error(&RAW[..RAW.find("1,250.5").unwrap()]).contains("cut short"));
}

#[test]
fn a_kernel_is_joined_only_to_its_own_instantiation() {
    let run = ["void blur<double>(double*, int)", "void blur<float>(float*, int)", "gather"];
    assert_eq!(matching(BLUR, &run), [1]);
    assert_eq!(matching("_Z4blurIdEvPT_i", &run), [0]);
    assert_eq!(matching("void blur<int>(T1 *, int)", &run), [0; 0]);
    assert_eq!(matching("blur", &run), [0, 1]);
    assert_eq!(matching(GATHER, &run), [2]);
}
