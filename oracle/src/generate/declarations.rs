//! Declares a case's structs, fixed objects, buffers and external functions.

use sidexit_ir::case::{Answer, Case, Data, Helper, Step};
use sidexit_ir::{Class, GlobalId, Item, Line, Operand, StructId};

use super::choices::Choices;
use super::mix::Families;
use super::plan::Plan;
use super::shape::Shape;
use super::theme::{Size, Theme};

/// An object that never moves.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fixed {
    pub object: Operand,
    pub class: Class,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Buffer {
    pub start: Operand,
    pub size: i64,
    /// The position that most accesses are near.
    pub busy: i64,
}

/// An external function.
#[derive(Clone, Copy, Debug)]
pub(super) struct Function {
    pub id: GlobalId,
    /// The shape of all its answers. Zero fits it, since a call that raises gives that.
    pub gives: Shape,
}

impl Plan {
    pub fn declare(&mut self, choose: &mut Choices<'_, '_>, families: Families, case: &mut Case) {
        let length = self.tails.draw_if_long(choose, Size::Length);
        if let Some(length) = length {
            self.min_len = length.next_power_of_two().max(16);
        }
        if families.heap {
            self.declare_heap(choose, case);
        }
        if families.raw {
            // A vector must fit.
            let sizes: &[usize] =
                if self.palette.is_some() { &[32, 40, 64, 304] } else { &[8, 16, 24, 37, 64, 300] };
            for _ in 0..choose.between(1, 2) {
                let size = choose.pick(sizes) + 8 * length.unwrap_or(0);
                let busy = size.saturating_sub(8 * (1 + choose.place(size / 8)));
                let start = declare(case, Data::Buffer(size as u64));
                self.buffers.push(Buffer { start, size: size as i64, busy: busy as i64 });
            }
        }
        if families.calls {
            for _ in 0..choose.below(4) {
                self.declare_function(choose, case);
            }
        }
    }

    fn declare_function(&mut self, choose: &mut Choices<'_, '_>, case: &mut Case) {
        let gives = match choose.sometimes_among(55, self.fixed.iter()) {
            Some(fixed) => Shape::Object { class: fixed.class, nullable: true },
            None => Shape::exact(choose.pick(&self.number_types)),
        };
        let function = Function { id: next_global(case), gives };
        self.functions.push(function);
        case.steps.push(Step::Function { id: function.id, line: Line::default() });
        case.steps.push(self.answers(choose, function));
    }

    /// A step that gives a function new answers.
    pub fn answers(&self, choose: &mut Choices<'_, '_>, function: Function) -> Step {
        let exceptions = self.fixed.iter().filter_map(|fixed| match *fixed {
            Fixed { object: Operand::Global(id, _), class: Class::Struct(_) } => Some(id),
            _ => None,
        });
        let count = choose.below(7);
        let raise_rate = choose.pick(&[0, 0, 25]);
        let mut answers = Vec::new();
        for _ in 0..count {
            answers.push(match choose.sometimes_among(raise_rate, exceptions.clone()) {
                Some(exception) => Answer::Raise(exception),
                None => Answer::Give(self.constant(choose, function.gives)),
            });
        }
        Step::Answers { function: function.id, answers, line: Line::default() }
    }

    fn declare_heap(&mut self, choose: &mut Choices<'_, '_>, case: &mut Case) {
        let lineage = self.tails.draw_if_long(choose, Size::Classes);
        let usual =
            if self.theme == Theme::Classes { 6 } else { 4 - usize::from(self.theme.needs_heap()) };
        let structs = lineage.unwrap_or(0) + choose.between(1, usual);
        self.items
            .extend(std::iter::repeat_n(Item::Ref, choose.between(0, self.items.len().min(3))));
        self.element = self.reference_shape(choose, structs);
        for _ in 0..structs {
            self.declare_struct(choose, case, structs, lineage.unwrap_or(0));
        }
        for number in 0..structs {
            let is_an_end = number == 0 || Some(number) == lineage;
            if is_an_end || choose.chance(75.min(400 / structs as u32)) {
                self.declare_fixed(case, Data::Object(StructId(number as u32)));
            }
        }
        // Two inputs are then the same object on some runs, and not on others.
        if self.theme == Theme::Fields && choose.chance(50) {
            self.declare_fixed(case, Data::Object(StructId(0)));
        }
        let mut item = choose.pick(&self.items);
        for _ in 0..choose.between(usize::from(self.theme == Theme::Arrays), 2) {
            let len = self.min_len + choose.below(2);
            self.declare_fixed(case, Data::Array(item, len as u64));
            if choose.chance(50) {
                item = choose.pick(&self.items);
            }
        }
        let has_strings = self.theme == Theme::Strings;
        for _ in 0..choose.pick(&[0, 0, 1, 2]) + usize::from(has_strings) {
            let string = choose.pick(&[Class::Str, Class::Str, Class::Unicode]);
            let class = if has_strings { string } else { string_or_records(choose, structs) };
            let len = (self.min_len + choose.below(2)) as u64;
            let data = match class {
                Class::Records(id) => Data::Records(id, len),
                Class::Str => Data::Str(len),
                _ => Data::Unicode(len),
            };
            self.declare_fixed(case, data);
        }
    }

    /// Declares the next of `structs` structs. Those up to number `lineage` each extend the last.
    fn declare_struct(
        &mut self,
        choose: &mut Choices<'_, '_>,
        case: &mut Case,
        structs: usize,
        lineage: usize,
    ) {
        let earlier = self.fields.len();
        let is_in_line = (1..=lineage).contains(&earlier);
        let parent = match earlier {
            _ if is_in_line => Some(earlier - 1),
            1.. if choose.chance(55) => Some(choose.place(earlier)),
            _ => None,
        };
        let parent = parent.map(|parent| StructId(parent as u32));
        let long = self.tails.draw_if_long(choose, Size::Fields).filter(|_| earlier == 0);
        let count = match long {
            Some(long) => long,
            None if is_in_line => choose.pick(&[0, 0, 1]),
            None => choose.between(1, 5),
        };
        let fields: Vec<Item> = (0..count).map(|_| choose.pick(&self.items)).collect();
        let mut shapes = parent.map_or(Vec::new(), |parent| self.fields[parent.index()].clone());
        for &item in &fields {
            shapes.push(match item {
                Item::Ref => self.reference_shape(choose, structs),
                _ => Shape::Number(item.value_type()),
            });
        }
        self.fields.push(shapes);
        self.layouts.declare(parent, &fields);
        case.steps.push(Step::Struct { parent, fields, line: Line::default() });
    }

    /// What a field or an array of references may hold.
    fn reference_shape(&self, choose: &mut Choices<'_, '_>, structs: usize) -> Shape {
        let class = match choose.below(8) {
            0..=4 => Class::Struct(StructId(choose.below(structs) as u32)),
            5 => Class::Array(choose.pick(&self.items)),
            6 if choose.chance(50) => string_or_records(choose, structs),
            _ => return Shape::Opaque,
        };
        Shape::Object { class, nullable: true }
    }

    fn declare_fixed(&mut self, case: &mut Case, data: Data) {
        let (class, _) = data.object().expect("it is no buffer");
        self.fixed.push(Fixed { object: declare(case, data), class });
    }

    /// The first fixed object of exactly this class.
    pub fn fixed_of(&self, class: Class) -> Option<Operand> {
        self.fixed.iter().find(|fixed| fixed.class == class).map(|fixed| fixed.object)
    }
}

/// A string, a unicode string, or an array of one of the first `structs` structs.
pub(super) fn string_or_records(choose: &mut Choices<'_, '_>, structs: usize) -> Class {
    let records = Class::Records(StructId(choose.below(structs) as u32));
    choose.pick(&[Class::Str, Class::Unicode, records, records])
}

fn next_global(case: &Case) -> GlobalId {
    GlobalId(Helper::FIRST_DATA_GLOBAL + case.steps.len() as u32)
}

fn declare(case: &mut Case, data: Data) -> Operand {
    let id = next_global(case);
    case.steps.push(Step::Data { id, data, line: Line::default() });
    Operand::Global(id, data.ty())
}
