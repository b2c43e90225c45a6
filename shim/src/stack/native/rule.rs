//! How to get from one frame to its caller's, as read from the call frame information.

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, NativeEndian, Register, RegisterRule,
    UnwindContext, UnwindContextStorage, UnwindSection, UnwindTableRow,
};

use super::arch;

const WORD: usize = size_of::<usize>();

/// What the frame's top (DWARF's CFA, which is the caller's stack pointer) is counted from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    FromSp,
    FromFp,
    Outermost,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Rule {
    pub kind: Kind,
    top: u32,
    /// Bytes below the top at which the return address lies.
    return_address: u32,
    /// The same for the caller's frame pointer, or 0 if it is still in its register.
    fp: u32,
}

/// The caller's stack pointer, and where its other registers were saved.
pub(super) struct Caller {
    pub sp: usize,
    pub pc_at: usize,
    pub fp_at: Option<usize>,
}

/// A module's `.eh_frame_hdr`, and a way to read on from any address in it.
pub(super) struct Tables<'a> {
    pub index: &'a [u8],
    pub segments: Vec<&'a [u8]>,
}

/// gimli's own storage takes 25 KB, which it builds on a thread's stack that may be small.
struct SmallStorage;

impl UnwindContextStorage<usize> for SmallStorage {
    type Rules = [(Register, RegisterRule<usize>); 24];
    type Stack = [UnwindTableRow<usize, Self>; 3];
}

impl Rule {
    pub(super) const OUTERMOST: Self =
        Self { kind: Kind::Outermost, top: 0, return_address: 0, fp: 0 };

    /// `base` is the register that `kind` names.
    pub(super) fn caller(&self, base: usize) -> Option<Caller> {
        let sp = base.checked_add(self.top as usize)?;
        let fp_at = (self.fp != 0).then(|| sp.wrapping_sub(self.fp as usize));
        Some(Caller { sp, pc_at: sp.wrapping_sub(self.return_address as usize), fp_at })
    }

    /// `None` for a frame that only the system's unwinder can step over.
    #[inline(never)]
    pub(super) fn for_return_address(pc: usize, tables: &Tables) -> Option<Self> {
        // After a call that never returns, the return address may be in the next function.
        let call = pc as u64 - 1;
        let bases = BaseAddresses::default().set_eh_frame_hdr(tables.index.as_ptr() as u64);
        let index = EhFrameHdr::new(tables.index, NativeEndian).parse(&bases, WORD as u8).ok()?;
        let start = index.eh_frame_ptr().direct().ok()?;
        let section = tables.segments.iter().find_map(|segment| {
            segment.get((start as usize).checked_sub(segment.as_ptr() as usize)?..)
        })?;
        let mut section = EhFrame::new(section, NativeEndian);
        section.set_vendor(arch::VENDOR);
        let bases = bases.set_eh_frame(start);
        let table = index.table()?;
        let entry = table.fde_for_address(&section, &bases, call, EhFrame::cie_from_offset).ok()?;
        if entry.is_signal_trampoline() {
            return None;
        }
        let mut context = UnwindContext::<usize, SmallStorage>::new_in();
        let row = entry.unwind_info_for_address(&section, &bases, &mut context, call).ok()?;
        Self::from_row(row, entry.cie().return_address_register())
    }

    fn from_row(row: &UnwindTableRow<usize, SmallStorage>, link: Register) -> Option<Self> {
        let below = |offset: i64| u32::try_from(offset.checked_neg()?).ok().filter(|&n| n > 0);
        let return_address = match row.register(link)? {
            RegisterRule::Offset(offset) => below(offset)?,
            RegisterRule::Undefined => return Some(Self::OUTERMOST),
            _ => return None,
        };
        let fp = match row.register(arch::FP) {
            None | Some(RegisterRule::SameValue) => 0,
            Some(RegisterRule::Offset(offset)) => below(offset)?,
            Some(_) => return None,
        };
        let CfaRule::RegisterAndOffset { register, offset } = *row.cfa() else { return None };
        let kind = match register {
            arch::SP => Kind::FromSp,
            arch::FP => Kind::FromFp,
            _ => return None,
        };
        let top = offset.try_into().ok()?;
        row.register(arch::SP).is_none().then_some(Self { kind, top, return_address, fp })
    }
}
