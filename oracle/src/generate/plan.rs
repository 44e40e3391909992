//! What is settled before a case's code is written: its mix of ops, its settings and its data.
//!
//! Each case leaves most features out (swarm testing), so that those it keeps meet each other often.

use sidexit_ir::case::{Answer, Case, Data, Helper, Step};
use sidexit_ir::{
    Class, Effect, GlobalId, Item, Layouts, Line, Opcode, Operand, Place, StructId, Takes, Type,
};

use super::choices::Choices;
use super::settings::Aim;
use super::tune::opposite;
use crate::subject::Support;

/// What is known of a value wherever it is in scope. It is enough to keep every use valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    Number(Type),
    /// A float that is no NaN made by arithmetic, so that its bits may be looked at.
    Exact(Type),
    /// An object of this class or an extension; an array has at least [`Plan::min_len`] items.
    Object {
        class: Class,
        nullable: bool,
    },
    /// Any reference. It is only stored, passed on and tested for null.
    Opaque,
    /// So many bytes from the start of a buffer.
    Address {
        buffer: usize,
        offset: i64,
    },
    /// The count that ends all jumping and recursion.
    Fuel,
}

impl Shape {
    pub fn ty(self) -> Type {
        match self {
            Shape::Number(ty) | Shape::Exact(ty) => ty,
            Shape::Object { .. } | Shape::Opaque => Type::Ref,
            Shape::Address { .. } | Shape::Fuel => Type::I64,
        }
    }

    /// The shape that takes any value of `ty`.
    pub fn any(ty: Type) -> Shape {
        if ty == Type::Ref { Shape::Opaque } else { Shape::Number(ty) }
    }

    /// The shape of a number whose bits may be looked at.
    pub fn exact(ty: Type) -> Shape {
        if ty.is_float() { Shape::Exact(ty) } else { Shape::Number(ty) }
    }

    /// A shape that this one fits and that a constant can fit too.
    pub fn loosened(self) -> Shape {
        match self {
            Shape::Object { class, .. } => Shape::Object { class, nullable: true },
            other => Shape::any(other.ty()),
        }
    }
}

#[derive(Debug)]
pub(super) struct Plan {
    /// What another compiler is limited to.
    pub limits: Option<Support>,
    /// The ops that statements are drawn from.
    pub ops: Vec<Opcode>,
    pub guards: Vec<Opcode>,
    pub number_types: Vec<Type>,
    /// Chances in a hundred.
    pub guard_rate: u32,
    pub control_rate: u32,
    /// How often control flow is a loop, and inside one an early way out.
    pub loop_rate: u32,
    pub constant_rate: u32,
    pub nesting_rate: u32,
    pub idiom_rate: u32,
    pub layouts: Layouts,
    /// For each struct, what each field may hold, inherited ones included.
    pub fields: Vec<Vec<Shape>>,
    /// What every array of references holds.
    pub element: Shape,
    pub items: Vec<Item>,
    /// A power of two.
    pub min_len: usize,
    pub fixed: Vec<(Operand, Class)>,
    pub buffers: Vec<(Operand, i64)>,
    /// Each external function, and the shape of all its answers. Zero fits it, since one that raises gives that.
    pub functions: Vec<(GlobalId, Shape)>,
    /// If loops are called, every exit's first value has this shape.
    pub result: Option<Shape>,
    /// Loops count their fuel down to about this.
    pub fuel_floor: i64,
}

/// Which families of ops a case may use.
#[derive(Clone, Copy, Debug)]
struct Families {
    heap: bool,
    raw: bool,
    calls: bool,
}

impl Families {
    fn allow(self, opcode: Opcode, number_types: &[Type]) -> bool {
        let info = opcode.info();
        let places = || info.args.iter().chain(&info.result);
        let has_types = places().all(|&place| {
            place == Place::Is(Type::Ref) || number_types.iter().any(|&ty| place.admits(ty))
        });
        has_types
            && match (info.effect, info.takes) {
                (Effect::Header | Effect::Terminator, _) => false,
                (_, Takes::RawItem) if matches!(opcode, Opcode::RawLoad | Opcode::RawStore) => {
                    self.raw
                }
                (Effect::Call, _) => self.calls,
                _ if opcode == Opcode::GuardNoException => self.calls,
                _ if matches!(opcode, Opcode::SaveException | Opcode::RestoreException) => {
                    self.calls && self.heap
                }
                _ => {
                    !opcode.follows_its_op()
                        && (self.heap || !places().any(|&place| place == Place::Is(Type::Ref)))
                }
            }
    }
}

impl Plan {
    /// Draws a plan, and writes its settings and declarations into `case`.
    pub fn draw(choose: &mut Choices<'_, '_>, aim: &Aim, case: &mut Case) -> Plan {
        let support = &aim.support;
        let heap = choose.chance(45) && support.types.contains(&Type::Ref);
        let families = Families {
            heap,
            raw: choose.chance(25),
            calls: choose.chance(40) && support.has(Opcode::Call),
        };
        // Tuning may turn a guard into its opposite.
        let is_supported = |opcode: Opcode| {
            support.has(opcode) && opposite(opcode).is_none_or(|other| support.has(other))
        };
        let has_blocks =
            [Opcode::Block, Opcode::Goto, Opcode::Branch].into_iter().all(is_supported);
        let optional = [(Type::I32, 55), (Type::F64, 55), (Type::F32, 30)]
            .into_iter()
            .filter(|&(ty, percent)| choose.chance(percent) && support.types.contains(&ty));
        let number_types: Vec<Type> =
            [Type::I64].into_iter().chain(optional.map(|(ty, _)| ty)).collect();
        let density = choose.pick(&[15, 30, 60, 100]);
        let (mut ops, mut guards) =
            (vec![Opcode::IntAdd], vec![Opcode::GuardTrue, Opcode::GuardFalse]);
        for &opcode in Opcode::ALL
            .iter()
            .filter(|&&opcode| families.allow(opcode, &number_types) && is_supported(opcode))
        {
            // There are far fewer ops with effects than without, so they get more tickets.
            let is_indexed =
                opcode.info().args.starts_with(&[Place::Is(Type::Ref), Place::Is(Type::I64)]);
            let (list, percent, tickets) = match opcode.effect() {
                Effect::Guard => (&mut guards, 50, 1),
                Effect::Pure | Effect::Overflow | Effect::Hint => (&mut ops, density, 1),
                _ if opcode == Opcode::CondCallValue => (&mut ops, 40, 1 + density as usize / 60),
                Effect::Call => (&mut ops, 60, 1 + density as usize / 30),
                _ if is_indexed && matches!(opcode.info().takes, Takes::RawItem | Takes::Field) => {
                    (&mut ops, 40, 1 + density as usize / 60)
                }
                _ if opcode.info().takes == Takes::RawItem => {
                    (&mut ops, 90, 2 + density as usize / 10)
                }
                _ if opcode.info().takes == Takes::Field => {
                    (&mut ops, 80, 2 + density as usize / 20)
                }
                _ => (&mut ops, 50, 1),
            };
            list.extend(std::iter::repeat_n(
                opcode,
                if choose.chance(percent) { tickets } else { 0 },
            ));
        }
        let items = Item::ALL.into_iter().filter(|item| number_types.contains(&item.value_type()));
        let items = items.filter(|&item| item == Item::I64 || choose.chance(50)).collect();
        let has_result = ops.contains(&Opcode::CallAssembler);
        let result_is_element = has_result && families.heap && choose.chance(50);
        let number_result =
            (has_result && !result_is_element).then(|| Shape::Number(choose.pick(&number_types)));
        let mut plan = Plan {
            limits: aim.is_foreign().then(|| support.clone()),
            items,
            result: number_result,
            ops,
            guards,
            number_types,
            guard_rate: choose.pick(&[5, 12, 25]),
            control_rate: if has_blocks { choose.pick(&[0, 0, 0, 10, 25, 45]) } else { 0 },
            loop_rate: choose.pick(&[0, 0, 60]),
            constant_rate: choose.pick(&[10, 25, 40]),
            nesting_rate: choose.pick(&[5, 20, 40]),
            idiom_rate: choose.pick(&[0, 4, 4, 15]),
            layouts: Layouts::default(),
            fields: Vec::new(),
            element: Shape::Opaque,
            min_len: choose.pick(&[1, 2, 4, 4, 8, 32]),
            fixed: Vec::new(),
            buffers: Vec::new(),
            functions: Vec::new(),
            fuel_floor: choose.pick(&[0, 0, 0, 3, -2, i32::MAX.into()]),
        };
        case.settings = aim.draw_settings(choose, families.heap);
        if families.heap {
            plan.declare_heap(choose, case);
        }
        if result_is_element {
            plan.result = Some(plan.element);
        }
        for _ in 0..if families.raw { choose.between(1, 2) } else { 0 } {
            let size = choose.pick(&[8, 16, 24, 37, 64, 300]);
            plan.buffers.push((declare(case, Data::Buffer(size)), size as i64));
        }
        for _ in 0..if families.calls { choose.pick(&[0, 1, 2, 3]) } else { 0 } {
            plan.declare_function(choose, case);
        }
        plan
    }

    fn declare_function(&mut self, choose: &mut Choices<'_, '_>, case: &mut Case) {
        let shape = match choose.among(self.fixed.iter()).filter(|_| choose.chance(55)) {
            Some(&(_, class)) => Shape::Object { class, nullable: true },
            None => Shape::exact(choose.pick(&self.number_types)),
        };
        let id = next_global(case);
        self.functions.push((id, shape));
        case.steps.push(Step::Function { id, line: Line::default() });
        case.steps.push(self.answers(choose, (id, shape)));
    }

    /// A step that gives a function new answers.
    pub fn answers(
        &self,
        choose: &mut Choices<'_, '_>,
        (function, shape): (GlobalId, Shape),
    ) -> Step {
        let exceptions = self.fixed.iter().filter_map(|fixed| match *fixed {
            (Operand::Global(id, _), Class::Struct(_)) => Some(id),
            _ => None,
        });
        let (count, raise_rate) = (choose.below(7), choose.pick(&[0, 0, 25]));
        let answer =
            |_| match choose.among(exceptions.clone()).filter(|_| choose.chance(raise_rate)) {
                Some(exception) => Answer::Raise(exception),
                None => Answer::Give(self.constant(choose, shape)),
            };
        Step::Answers { function, answers: (0..count).map(answer).collect(), line: Line::default() }
    }

    fn declare_heap(&mut self, choose: &mut Choices<'_, '_>, case: &mut Case) {
        let structs = choose.between(1, 4);
        self.items.extend([Item::Ref; 3].iter().take(choose.between(0, 3)));
        let reference = |choose: &mut Choices<'_, '_>| match choose.below(8) {
            0..=4 => Shape::Object {
                class: Class::Struct(StructId(choose.below(structs) as u32)),
                nullable: true,
            },
            5 => Shape::Object { class: Class::Array(choose.pick(&self.items)), nullable: true },
            6 if choose.chance(50) => {
                Shape::Object { class: string_or_records(choose, structs), nullable: true }
            }
            _ => Shape::Opaque,
        };
        self.element = reference(choose);
        for index in 0..structs {
            let parent =
                (index > 0 && choose.chance(55)).then(|| StructId(choose.below(index) as u32));
            let count = if choose.chance(4) { 24 } else { choose.between(1, 5) };
            let fields: Vec<Item> = (0..count).map(|_| choose.pick(&self.items)).collect();
            let mut shapes =
                parent.map_or(Vec::new(), |parent| self.fields[parent.index()].clone());
            shapes.extend(fields.iter().map(|&item| {
                if item == Item::Ref { reference(choose) } else { Shape::Number(item.value_type()) }
            }));
            self.fields.push(shapes);
            self.layouts.declare(parent, &fields);
            case.steps.push(Step::Struct { parent, fields, line: Line::default() });
        }
        for id in (0..structs as u32).map(StructId).filter(|id| id.0 == 0 || choose.chance(75)) {
            self.fixed.push((declare(case, Data::Object(id)), Class::Struct(id)));
        }
        for _ in 0..choose.below(3) {
            let item = choose.pick(&self.items);
            self.fixed.push((
                declare(case, Data::Array(item, (self.min_len + choose.below(2)) as u64)),
                Class::Array(item),
            ));
        }
        for _ in 0..choose.pick(&[0, 0, 1, 2]) {
            let (class, len) =
                (string_or_records(choose, structs), (self.min_len + choose.below(2)) as u64);
            let data = match class {
                Class::Records(id) => Data::Records(id, len),
                Class::Str => Data::Str(len),
                _ => Data::Unicode(len),
            };
            self.fixed.push((declare(case, data), class));
        }
    }

    /// Whether a value of shape `given` may stand where `wanted` is needed.
    #[inline(always)]
    pub fn fits(&self, given: Shape, wanted: Shape) -> bool {
        match (given, wanted) {
            (
                Shape::Object { class, nullable },
                Shape::Object { class: wanted, nullable: may_be_null },
            ) => {
                let extends = matches!((class, wanted), (Class::Struct(class), Class::Struct(wanted)) if self.layouts.extends(class, wanted));
                (class == wanted || extends) && (may_be_null || !nullable)
            }
            (Shape::Object { .. }, Shape::Opaque) => true,
            (Shape::Exact(_) | Shape::Fuel, Shape::Number(ty)) => given.ty() == ty,
            (Shape::Number(ty), Shape::Exact(wanted)) => ty == wanted && ty.is_int(),
            _ => given == wanted,
        }
    }

    /// A constant or a fixed object that fits `shape`, which must not rule out null.
    pub fn constant(&self, choose: &mut Choices<'_, '_>, shape: Shape) -> Operand {
        if shape.ty() != Type::Ref {
            return choose.constant(shape.ty()).into();
        }
        let fitting = self
            .fixed
            .iter()
            .filter(|&&(_, class)| self.fits(Shape::Object { class, nullable: false }, shape));
        let fixed = choose.among(fitting).filter(|_| !choose.chance(12));
        fixed.map_or_else(|| choose.constant(Type::Ref).into(), |fixed| fixed.0)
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
