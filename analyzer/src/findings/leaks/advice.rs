//! The fix that fits a pile of blocks.

use memtrace_format::StackId;

use crate::replay::{Account, Trace};

/// What is known of the blocks that pile up at a site.
pub(super) struct Pile {
    pub account: Account,
    pub stack: StackId,
    pub is_tensors: bool,
    /// How many of the site's stacks add to it.
    pub stacks: usize,
}

impl Pile {
    pub fn leak(&self, trace: &Trace) -> Vec<String> {
        let is_python = trace.stacks.has_python(self.stack);
        let advice = if self.is_tensors && self.stacks > 1 {
            "Several results of this line stay alive together, as an autograd graph's do. Keep \
             `loss.item()` or `output.detach()` in place of the tensor, or run the line under \
             `torch.no_grad()`."
        } else if self.is_tensors {
            "Something keeps each step's tensor: a list, a dict, or a stored loss whose graph \
             refers to it. Keep `.item()` or `.detach().cpu()` in its place, or bound the container."
        } else if is_python {
            "Drop the reference to each buffer once its step is done with it, or allocate one \
             before the loop and reuse it."
        } else {
            return vec![format!(
                "Call {} on each block once its step is done with it, on every path, or allocate \
                 one before the loop and reuse it.",
                free_function(trace, self.account)
            )];
        };
        vec![advice.into()]
    }

    pub fn growth_trend(&self) -> Vec<String> {
        let advice = if self.is_tensors {
            "Each step replaces this tensor by a larger one, as `torch.cat` in a loop does. Collect \
             the pieces with `.cpu()` and join them once, or keep only the latest."
        } else {
            "Each step replaces this buffer by a larger one. Move finished data to the host, or \
             give the buffer a fixed size."
        };
        vec![advice.into()]
    }

    pub fn collector_delay(&self) -> Vec<String> {
        vec![
            "Break the reference cycle that holds these tensors: use `weakref` for the link back, \
             or clear the attribute at the end of the step."
                .into(),
            "Until then, call `gc.collect()` every step.".into(),
        ]
    }
}

pub(super) fn free_function(trace: &Trace, account: Account) -> &'static str {
    let is_hip = trace.totals.devices.values().any(|device| device.api == "hip");
    match (is_hip, account) {
        (true, Account::Pinned) => "`hipHostFree`",
        (true, _) => "`hipFree`",
        (false, Account::Pinned) => "`cudaFreeHost`",
        (false, _) => "`cudaFree` or `cuMemFree`",
    }
}
