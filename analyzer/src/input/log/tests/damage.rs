use super::*;
use crate::input::log::window::MAX_LINE;

fn cut_short() -> Damage {
    Damage { cut_short: true, ..Damage::default() }
}

fn refusal(bytes: impl AsRef<[u8]>) -> String {
    format!("{:#}", open_bytes(bytes).err().expect("it was accepted"))
}

#[test]
fn what_a_kill_leaves_is_not_damage() {
    let half_written = extent(0, 0, &[1, 99])
        .replace("{\"e\":\"launch\",\"t\":99}", " \"e\":\"launch\",\"t\":9  ");
    let extents = [
        half_written,
        "\0".repeat(EXTENT),
        extent(1, 0, &[2]),
        " ".repeat(EXTENT),
        extent(1, 1, &[3]),
        "\0".repeat(EXTENT),
    ];
    assert_eq!(times(log(&extents)), (vec![1, 2, 3], Damage::default()));
}

#[test]
fn lines_that_were_written_together_count_without_their_first_brace() {
    let text =
        extent(0, 0, &[1, 2, 3]).replace("{\"e\":\"launch\",\"t\":2", " \"e\":\"launch\",\"t\":2");
    assert_eq!(times(log(&[text])), (vec![1, 2, 3], Damage::default()));
}

#[test]
fn bad_lines_are_counted_and_the_first_in_the_file_is_named() {
    let text = log(&[extent(0, 0, &[50, 51, 52]), extent(1, 0, &[1, 2, 3])]);
    let (found, damage) =
        times(text.replace("\"t\":51}", "\"t\":\"x\"}").replace("\"t\":2}", "\"t\":2"));

    assert_eq!(found, [1, 3, 50, 52]);
    assert_eq!(damage.skipped_lines, 2);
    assert_eq!(damage.first, Some((4, "a bad \"t\" in \"launch\"".into())));
}

#[test]
fn a_line_nested_too_deeply_is_skipped() {
    let (_, damage) = times(log(&[extent(0, 0, &[1]), "[".repeat(100_000)]));
    assert!(damage.first.unwrap().1.contains("recursion limit"));
}

#[test]
fn a_file_cut_anywhere_in_a_later_chunk_gives_what_came_before_and_says_so() {
    let text = log(&[extent(0, 0, &[1, 5]), extent(1, 0, &[2, 3])]);
    for length in text.len() - EXTENT + 1..text.len() - 1 {
        let (found, damage) = times(&text[..length]);
        assert!(found.starts_with(&[1]) && found.ends_with(&[5]));
        assert_ne!(damage, Damage::default(), "cut at {length}");
    }
}

#[test]
fn a_missing_chunk_is_noticed() {
    assert_eq!(times(log(&[extent(0, 0, &[1]), extent(0, 2, &[3])])), (vec![1, 3], cut_short()));
}

#[test]
fn a_compressed_stream_that_breaks_off_is_cut_short_and_a_corrupt_one_is_refused() {
    let mut bytes = gzip(log(&[extent(0, 0, &[1])]));
    assert_eq!(times(&bytes[..bytes.len() - 4]), (vec![1], cut_short()));

    let checksum = bytes.len() - 8;
    bytes[checksum] ^= 1;
    assert!(refusal(bytes).contains("cannot be decompressed"));
}

#[test]
fn an_endless_line_is_refused_plain_or_compressed() {
    let text = log(&["x".repeat(MAX_LINE + 1)]);
    assert!(refusal(zstd::encode_all(text.as_bytes(), 1).unwrap()).contains("limit of 16 MiB"));
    assert!(refusal(text).contains("limit of 16 MiB"));
}

#[test]
fn what_is_not_a_log_is_refused_with_the_cause() {
    const NO_LOG: &str = "it is not a memtrace log";
    let newer = line(&Header { version: VERSION + 1, ..header() }).replace("\"a\"", "[]");
    let whole = line(&header());
    let pretty = format!("{:#}", serde_json::from_str::<serde_json::Value>(&whole).unwrap());
    let headless = extent(0, 0, &[1]);
    let cases: [(&[u8], &str); 11] = [
        (b"", "it is empty"),
        (b" \n\n", "it is empty"),
        (newer.as_bytes(), "version 2 of the log format"),
        (&whole.as_bytes()[..whole.len() - 4], NO_LOG),
        (pretty.as_bytes(), NO_LOG),
        (headless.as_bytes(), NO_LOG),
        (b"{\"traceEvents\": []}", NO_LOG),
        (b"{\"schema\":1,\"summary\":{}}", "a memtrace report"),
        (b"\x89PNG\r\n\x1a\n", NO_LOG),
        (b"\xff\xfe{\0", "UTF-16"),
        (b"step,loss\n", NO_LOG),
    ];
    for (bytes, cause) in cases {
        let message = refusal(bytes);
        assert!(message.contains("run.ndjson") && message.contains(cause), "{message}");
    }
}
