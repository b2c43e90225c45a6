//! Reads argument layouts from an AMD code object's metadata, which is MessagePack.

use rustc_hash::FxHashMap;

use super::messagepack::Reader;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::hooks) struct Parameter {
    pub offset: u32,
    pub size: u32,
}

/// The parameters that a launch passes, in order.
pub(in crate::hooks) type Layout = Box<[Parameter]>;

/// By kernel name.
pub(super) type Layouts = FxHashMap<Box<[u8]>, Layout>;

pub(super) fn read(metadata: &[u8]) -> Option<Layouts> {
    let mut layouts = Layouts::default();
    Reader(metadata).map(|key, reader| match key {
        b"amdhsa.kernels" => reader.array(|reader| {
            layouts.extend([kernel(reader)?]);
            Some(())
        }),
        _ => reader.skip(),
    })?;
    Some(layouts)
}

fn kernel(reader: &mut Reader) -> Option<(Box<[u8]>, Layout)> {
    let (mut name, mut layout) = (None, Vec::new());
    reader.map(|key, reader| match key {
        b".name" => reader.text().map(|text| name = Some(text)),
        b".args" => reader.array(|reader| argument(reader).map(|passed| layout.extend(passed))),
        _ => reader.skip(),
    })?;
    Some((name?.into(), layout.into()))
}

/// The inner `None` is an argument that the runtime adds.
fn argument(reader: &mut Reader) -> Option<Option<Parameter>> {
    let (mut offset, mut size, mut hidden) = (None, None, false);
    let small = |reader: &mut Reader| u16::try_from(reader.number()?).ok().map(u32::from);
    reader.map(|key, reader| match key {
        b".offset" => small(reader).map(|number| offset = Some(number)),
        b".size" => small(reader).map(|number| size = Some(number)),
        b".value_kind" => reader.text().map(|kind| hidden = kind.starts_with(b"hidden_")),
        _ => reader.skip(),
    })?;
    Some((!hidden).then_some(Parameter { offset: offset?, size: size? }))
}

#[cfg(test)]
mod tests {
    use super::*;

    const METADATA: &[u8] = b"\x82\xaeamdhsa.version\x92\x01\xcd\x01\x00\xaeamdhsa.kernels\x91\
        \x83\xa5.args\x93\
        \x83\xa7.offset\x00\xa5.size\x08\xab.value_kind\xadglobal_buffer\
        \x83\xa7.offset\x08\xa5.size\xcd\x02\x20\xab.value_kind\xa8by_value\
        \x83\xa7.offset\xcd\x02\x28\xa5.size\x08\xab.value_kind\xabhidden_none\
        \xa6.other\x81\xa1a\x92\xc2\xff\xa5.name\xd9\x05saxpy";

    #[test]
    fn it_keeps_the_arguments_that_a_launch_passes() {
        let layouts = read(METADATA).unwrap();
        let expected = [Parameter { offset: 0, size: 8 }, Parameter { offset: 8, size: 544 }];
        assert_eq!(*layouts[&b"saxpy"[..]], expected);
    }

    #[test]
    fn damaged_metadata_never_panics_and_cut_metadata_gives_nothing() {
        for at in 0..METADATA.len() {
            assert!(read(&METADATA[..at]).is_none());
            for byte in 0..=255 {
                let mut damaged = METADATA.to_vec();
                damaged[at] = byte;
                read(&damaged);
            }
        }
    }
}
