//! Writes a run as text: a unit that builds its heap, the answers of its calls, and the run itself.

use std::collections::BTreeMap;

use sidexit_ir::{Const, Item, Type};

use super::layout::{RECORD, tags};
use super::print::{CALLS_LEFT, FUEL, JUMPS_LEFT, Printer, Text, buffer_name, declaration};
use super::program::Kind;
use super::synthesis::{Answer, Object, Origin, Purpose, Run, Slot, Tag};

/// The objects that a run finds.
struct Objects {
    /// What each is called.
    names: Vec<String>,
    /// The ops that make those that are not fixed.
    allocations: Vec<String>,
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
        let Objects { names, allocations } = self.objects(run, number, &mut out);
        let value = |bits: u64, ty: Type| match ty {
            Type::Ref if bits != 0 => names[bits as usize - 1].clone(),
            _ => Const::new(ty, bits).to_string(),
        };

        out.line(format!("loop setup{number} []"));
        for allocation in allocations {
            out.line(allocation);
        }
        for &(object, slot, term) in &walk.heap.initial {
            let name = &names[object];
            let object = &walk.heap.objects[object];
            // Only constants and buffers keep anything from an earlier run.
            if term.bits != 0 || !matches!(object.origin, Origin::Found(_)) {
                out.line(
                    self.store(name, object, slot, |item| value(term.bits, item.value_type())),
                );
            }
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
        let mut allocations = Vec::new();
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
                    allocations.push(format!("p{index} = {allocation}"));
                    format!("p{index}")
                }
                // The run makes these itself.
                Origin::Site(_) | Origin::Allocated | Origin::Token => String::new(),
            });
        }
        Objects { names, allocations }
    }

    fn store(
        &self,
        name: &str,
        object: &Object,
        slot: Slot,
        value: impl Fn(Item) -> String,
    ) -> String {
        let of_field = |field: usize| value(self.program.fields.items[field].item);
        match (slot, object.shape.kind) {
            (Slot::Field(field), _) => {
                format!(
                    "setfield_gc({name}, {}, descr={})",
                    of_field(field),
                    self.layouts.fields[&field]
                )
            }
            (Slot::Interior(index, field), _) => {
                let descr = &self.layouts.interior_fields[&field];
                format!("setinteriorfield_gc({name}, {index}, {}, descr={descr})", of_field(field))
            }
            (Slot::Item(index), Some(Kind::Array(item))) => {
                format!("setarrayitem_gc({name}, {index}, {}, descr={})", value(item), item.name())
            }
            (Slot::Item(index), Some(Kind::Str)) => {
                format!("strsetitem({name}, {index}, {})", value(Item::U8))
            }
            (Slot::Item(index), _) => {
                format!("unicodesetitem({name}, {index}, {})", value(Item::U32))
            }
            (Slot::Bytes(offset, item), None) => {
                format!("raw_store({name}, {offset}, {}, descr={})", value(item), item.name())
            }
            (Slot::Bytes(offset, item), Some(_)) => {
                format!(
                    "gc_store_indexed({name}, {offset}, {}, 1, 0, descr={})",
                    value(item),
                    item.name()
                )
            }
        }
    }
}
