//! Terminators, and the phis that stand for block parameters.

use super::term::Term;
use super::{Writer, list};
use crate::subject::function::{BlockIndex, End, Jump};

/// An edge into a block.
pub(super) struct Incoming {
    /// The label of the block that it leaves.
    from: String,
    args: Vec<Term>,
}

/// A block that only jumps on. A phi cannot tell two edges from one block apart without it.
struct Detour {
    label: String,
    to: BlockIndex,
}

impl Writer<'_> {
    /// Writes a block's label and its phis.
    pub(super) fn header(&mut self, index: BlockIndex) {
        self.body += &format!("b{index}:\n");
        if index == 0 {
            return;
        }
        let incoming = std::mem::take(&mut self.incoming[index]);
        for (position, &param) in self.function.blocks[index].params.iter().enumerate() {
            let Term { shape, name } = self.term(param);
            let source =
                |edge: &Incoming| format!("[ {}, %{} ]", edge.args[position].name, edge.from);
            self.line(format_args!("{name} = phi {shape} {}", list(incoming.iter().map(source))));
        }
    }

    pub(super) fn end(&mut self, index: BlockIndex, end: &End) {
        let mut detours = Vec::new();
        match end {
            End::Jump(jump) => {
                let label = self.edge(index, jump, &mut detours);
                self.line(format_args!("br {label}"));
            }
            End::Branch { condition, yes, no } => {
                let condition = self.read(*condition);
                let labels = list([yes, no].map(|jump| self.edge(index, jump, &mut detours)));
                let weights = match [yes, no].map(|jump| self.function.blocks[jump.to].is_cold) {
                    [true, false] => ", !prof !0",
                    [false, true] => ", !prof !1",
                    _ => "",
                };
                self.has_weights |= !weights.is_empty();
                self.line(format_args!("br {condition}, {labels}{weights}"));
            }
            End::Switch { tested, cases, default, .. } => {
                let tested = self.read(*tested);
                let default = self.edge(index, default, &mut detours);
                let mut table = String::new();
                for (key, jump) in cases {
                    let key = Term::splat(tested.shape, i128::from(*key) as u128);
                    table += &format!(" {key}, {}", self.edge(index, jump, &mut detours));
                }
                self.line(format_args!("switch {tested}, {default} [{table} ]"));
            }
            End::Return(number) => {
                let number = self.read(*number);
                self.line(format_args!("ret {number}"));
            }
        }
        for Detour { label, to } in detours {
            self.body += &format!("{label}:\n  br label %b{to}\n");
        }
    }

    /// Notes an edge, and gives the operand that takes it.
    fn edge(&mut self, from: BlockIndex, jump: &Jump, detours: &mut Vec<Detour>) -> String {
        let args: Vec<Term> = jump.args.iter().map(|&arg| self.read(arg)).collect();
        let from = format!("b{from}");
        let edges = &mut self.incoming[jump.to];
        // The edges of one terminator are noted together, and only its first goes straight there.
        let is_first = edges.last().is_none_or(|edge| edge.from.split('.').next() != Some(&from));
        if args.is_empty() || is_first {
            edges.push(Incoming { from, args });
            return format!("label %b{}", jump.to);
        }
        let label = format!("{from}.{}", detours.len());
        edges.push(Incoming { from: label.clone(), args });
        let operand = format!("label %{label}");
        detours.push(Detour { label, to: jump.to });
        operand
    }
}
