use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::base::units::MIB;

fn model(settings: &str, mebibytes: u64) -> Model {
    Model::new(settings.parse().unwrap(), Card { total: Some(mebibytes * MIB), ..Card::default() })
}

fn request(mebibytes: u64) -> Request {
    Request { size: mebibytes * MIB, ..Request::default() }
}

impl Model {
    fn take(&mut self, mebibytes: u64) -> BlockId {
        self.allocate(&request(mebibytes)).unwrap()
    }

    fn cache(&mut self, sizes: &[u64]) {
        let blocks: Vec<_> = sizes.iter().map(|&size| self.take(size)).collect();
        blocks.into_iter().for_each(|block| self.free(block));
    }

    fn reserved_mib(&self) -> u64 {
        self.stats.reserved / MIB
    }
}

#[test]
fn the_smallest_free_block_serves_and_a_small_rest_goes_with_it() {
    let mut model = model("", 1000);
    model.cache(&[100, 40]);
    model.take(39);
    assert_eq!((model.stats.allocated, model.reserved_mib()), (40 * MIB, 140));
    model.take(30);
    assert_eq!((model.stats.allocated, model.stats.misses), (70 * MIB, 2));
}

#[test]
fn ties_go_to_the_lowest_address_whichever_way_the_driver_goes() {
    for descending in [false, true] {
        let mut model = Model::new(Settings::default(), Card { descending, ..Card::default() });
        let blocks = [model.take(40), model.take(40)];
        blocks.into_iter().for_each(|block| model.free(block));
        assert_eq!(model.take(40), blocks[usize::from(descending)]);
    }
}

#[test]
fn a_block_serves_only_its_own_stream_size_class_and_graph() {
    let mut model = model("", 1000);
    model.cache(&[40]);
    model.allocate(&Request { stream: 7, ..request(40) });
    model.allocate(&Request { private: 1, ..request(40) });
    model.take(1);
    assert_eq!(model.reserved_mib(), 122);
}

#[test]
fn a_flush_keeps_a_graphs_pool_until_the_graph_is_gone() {
    let mut model = model("", 1000);
    let block = model.allocate(&Request { private: 1, ..request(40) }).unwrap();
    model.free(block);
    model.flush();
    assert_eq!(model.reserved_mib(), 40);
    model.abandon(1);
    model.flush();
    assert_eq!(model.reserved_mib(), 0);
}

#[test]
fn a_refusal_flushes_and_retries_but_not_during_a_capture() {
    let mut model = model("", 100);
    model.cache(&[60]);
    assert_eq!(model.allocate(&Request { private: 1, in_capture: true, ..request(80) }), None);
    model.take(80);
    assert_eq!((model.reserved_mib(), model.stats.retries), (80, 1));
}

#[test]
fn a_small_block_pins_a_large_segment_unless_a_setting_prevents_it() {
    for (settings, fits) in
        [("", false), ("max_split_size_mb:50", true), ("expandable_segments:True", true)]
    {
        let mut model = model(settings, 200);
        model.cache(&[120]);
        model.take(12);
        assert_eq!(model.allocate(&request(140)).is_some(), fits, "{settings}");
    }
}

#[test]
fn oversize_blocks_are_released_before_the_whole_cache_is() {
    let mut model = model("max_split_size_mb:50", 200);
    model.cache(&[60, 70, 30]);
    model.take(120);
    assert_eq!((model.reserved_mib(), model.stats.retries), (150, 0));
}

#[test]
fn garbage_collection_needs_a_limit_and_takes_the_oldest_segments() {
    for (limit, reserved) in [("", 280), (",per_process_memory_fraction:0.5", 220)] {
        let mut model = model(&format!("garbage_collection_threshold:0.3{limit}"), 1000);
        let blocks = [model.take(60), model.take(80), model.take(40)];
        model.free(blocks[0]);
        model.free(blocks[2]);
        model.cache(&[40]);
        model.take(100);
        assert_eq!(model.reserved_mib(), reserved);
    }
}

#[test]
fn an_expandable_segment_grows_in_place_and_gives_back_whole_pages() {
    let mut model = model("expandable_segments:True", 1000);
    model.take(10);
    let middle = model.take(65);
    model.take(10);
    assert_eq!(model.reserved_mib(), 100);
    model.free(middle);
    model.flush();
    assert_eq!(model.reserved_mib(), 60);
    model.take(45);
    assert_eq!(model.reserved_mib(), 100, "the hole is mapped again");
}

#[test]
fn a_block_that_another_stream_uses_serves_only_once_that_is_done() {
    let mut model = model("", 1000);
    let block = model.take(40);
    model.free_at(block, 10);
    model.advance(9);
    assert_ne!(model.take(40), block);
    model.advance(10);
    assert_eq!(model.take(40), block);
}

#[test]
fn memory_outside_the_pool_takes_capacity() {
    let mut model = model("", 100);
    assert!(model.set_outside(50 * MIB));
    assert_eq!(model.allocate(&request(60)), None);
    model.cache(&[40]);
    assert!(!model.set_outside(70 * MIB));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn blocks_never_overlap_and_all_memory_comes_back(
        settings in prop::sample::select(vec![
            "",
            "expandable_segments:True",
            "max_split_size_mb:32,roundup_power2_divisions:4",
            "garbage_collection_threshold:0.5,per_process_memory_fraction:0.8",
        ]),
        moves in prop::collection::vec((0..5usize, 1..1000u64, 8..18u32), 1..200),
    ) {
        let mut model = model(settings, 400);
        let mut live = Vec::new();
        for (choice, digits, scale) in moves {
            let size = digits << scale;
            if choice < 2 && !live.is_empty() {
                model.free(live.swap_remove(digits as usize % live.len()));
            } else if let Some(id) = model.allocate(&Request { size, stream: digits % 2, ..request(0) }) {
                prop_assert!(model.blocks[id].size >= size);
                live.push(id);
            }
            live.sort_by_key(|&id| model.blocks[id].address());
            let end = |id| model.blocks[id].address() + model.blocks[id].size;
            prop_assert!(live.windows(2).all(|pair| end(pair[0]) <= model.blocks[pair[1]].address()));
            prop_assert!(model.stats.allocated <= model.stats.reserved);
        }
        prop_assert!(model.stats.peak_reserved <= 400 * MIB);
        live.into_iter().for_each(|id| model.free(id));
        model.flush();
        prop_assert_eq!((model.stats.allocated, model.stats.reserved), (0, 0));
    }
}
