//! Writes a run as text: a unit that builds its heap, the answers of its calls, and the run itself.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use sidexit_ir::{Const, Item, Type};

use super::layout::{RECORD, tags};
use super::print::{CALLS_LEFT, FUEL, JUMPS_LEFT, Printer, Text, buffer_name, declaration};
use super::program::Kind;
use super::synthesis::{Answer, Object, Origin, Purpose, Run, Slot, Tag};

/// The objects that a run finds.
struct Objects {
    /// What each is called.
    names: Vec<String>,
    /// By their positions, the ops that make those that are not fixed.
    allocations: FxHashMap<usize, String>,
}

impl Printer<'_> {
    /// The steps of the run with this number. Its calls to loops go on in the callee `nested`
    /// times.
    pub fn run(&self, run: &Run, number: usize, nested: u32) -> Text {
        let walk = &run.walk;
        let mut out = Text::default();
        out.line("");
        out.comment(&match run.purpose {
            _ if nested > 0 => "The same, with calls that go on in their callees.".into(),
            Purpose::Enters(unit) => {
                format!("Gets as far as it can in {}.", self.program.units[unit].name)
            }
            Purpose::Fails(guard) => format!("Fails {}.", self.guards[&guard]),
        });
        let Objects { names, mut allocations } = self.objects(run, number, &mut out);
        let value = |bits: u64, ty: Type| match ty {
            Type::Ref if bits != 0 => names[bits as usize - 1].clone(),
            _ => Const::new(ty, bits).to_string(),
        };

        out.line(format!("loop setup{number} []"));
        for &(position, slot, term) in &walk.heap.initial {
            let object = &walk.heap.objects[position];
            // Only constants and buffers keep anything from an earlier run.
            if term.bits == 0 && matches!(object.origin, Origin::Found(_)) {
                continue;
            }
            // Each object is made as late as it can be, so that few are live at an allocation.
            let item = self.item_in(object, slot);
            let referent = (term.bits as usize).checked_sub(1).filter(|_| item == Item::Ref);
            for needed in [position].into_iter().chain(referent) {
                if let Some(allocation) = allocations.remove(&needed) {
                    out.line(allocation);
                }
            }
            let stored = value(term.bits, item.value_type());
            out.line(self.store(&names[position], object, slot, &stored));
        }
        let calls = nested + u32::from(self.called.contains(&walk.entry));
        for (offset, count) in [(JUMPS_LEFT, walk.jumps), (CALLS_LEFT, calls)] {
            out.line(format!("raw_store(@{FUEL}, {offset}, {count}, descr=i64)"));
        }
        out.line("finish()");
        out.line(format!("run setup{number}()"));

        let mut answers: BTreeMap<usize, Vec<String>> = BTreeMap::new();
        for &(function, answer) in &walk.answers {
            answers.entry(function).or_default().push(match answer {
                Answer::Gives(bits) => {
                    value(bits, self.program.functions.items[function].result.unwrap_or(Type::I64))
                }
                Answer::Raises(exception) => format!("raise {}", value(exception, Type::Ref)),
            });
        }
        for (function, list) in answers {
            out.line(format!("answers {} [{}]", self.functions[&function], list.join(", ")));
        }
        let inputs = walk.inputs.iter().zip(&self.program.units[walk.entry].inputs);
        let args: Vec<String> = inputs.map(|(&bits, input)| value(bits, input.ty())).collect();
        out.line(format!("run {}({})", self.loops[&walk.entry], args.join(", ")));
        out
    }

    /// Names the run's objects, and declares those that are fixed.
    fn objects(&self, run: &Run, number: usize, out: &mut Text) -> Objects {
        let heap = &run.walk.heap;
        let mut family: Vec<Option<Tag>> =
            heap.objects.iter().map(|object| tags(object, self.facts).next()).collect();
        for &(object, slot) in heap.cells.keys() {
            if let Slot::Field(field) = slot {
                family[object] = Some(Tag::Field(field));
            }
        }
        let mut names = Vec::new();
        let mut allocations = FxHashMap::default();
        for (index, object) in heap.objects.iter().enumerate() {
            let shape = &object.shape;
            let length = object.length.map_or(0, |length| length.bits);
            let class = self.layouts.struct_of(shape.lineage().next(), family[index]);
            names.push(match object.origin {
                Origin::Constant(id) => format!("@ptr{}", self.facts.constant(id)),
                Origin::Buffer(buffer) => format!("@{}", buffer_name(buffer)),
                Origin::Found(_) if object.is_fixed => {
                    out.line(declaration(&format!("o{number}_{index}"), shape.kind, class, length));
                    format!("@o{number}_{index}")
                }
                Origin::Found(_) => {
                    let allocation = match shape.kind.unwrap_or(Kind::Struct) {
                        Kind::Struct => format!("new(descr={class})"),
                        Kind::Array(item) => format!("new_array({length}, descr={})", item.name()),
                        Kind::Records => format!("new_array({length}, descr={RECORD})"),
                        Kind::Str => format!("newstr({length})"),
                        Kind::Unicode => format!("newunicode({length})"),
                    };
                    allocations.insert(index, format!("p{index} = {allocation}"));
                    format!("p{index}")
                }
                // The run makes these itself.
                Origin::Site(_) | Origin::Allocated | Origin::Token => String::new(),
            });
        }
        Objects { names, allocations }
    }

    fn item_in(&self, object: &Object, slot: Slot) -> Item {
        match (slot, object.shape.kind) {
            (Slot::Field(field) | Slot::Interior(_, field), _) => {
                self.program.fields.items[field].item
            }
            (Slot::Bytes(_, item), _) | (Slot::Item(_), Some(Kind::Array(item))) => item,
            (Slot::Item(_), Some(Kind::Str)) => Item::U8,
            (Slot::Item(_), _) => Item::U32,
        }
    }

    fn store(&self, name: &str, object: &Object, slot: Slot, value: &str) -> String {
        match (slot, object.shape.kind) {
            (Slot::Field(field), _) => {
                format!("setfield_gc({name}, {value}, descr={})", self.layouts.fields[&field])
            }
            (Slot::Interior(index, field), _) => {
                let descr = &self.layouts.interior_fields[&field];
                format!("setinteriorfield_gc({name}, {index}, {value}, descr={descr})")
            }
            (Slot::Item(index), Some(Kind::Array(item))) => {
                format!("setarrayitem_gc({name}, {index}, {value}, descr={})", item.name())
            }
            (Slot::Item(index), Some(Kind::Str)) => format!("strsetitem({name}, {index}, {value})"),
            (Slot::Item(index), _) => format!("unicodesetitem({name}, {index}, {value})"),
            (Slot::Bytes(offset, item), None) => {
                format!("raw_store({name}, {offset}, {value}, descr={})", item.name())
            }
            (Slot::Bytes(offset, item), Some(_)) => {
                format!("gc_store_indexed({name}, {offset}, {value}, 1, 0, descr={})", item.name())
            }
        }
    }
}
