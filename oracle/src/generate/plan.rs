//! What is settled before a case's code is written: its mix of ops, its settings and its data.
//!
//! Each case leaves most features out (swarm testing), so that those it keeps meet each other
//! often.

use sidexit_ir::case::Case;
use sidexit_ir::{Class, Const, Effect, Item, Layouts, Opcode, Operand, Place, Takes, Type};

use super::choices::Choices;
use super::declarations::{Buffer, Fixed, Function};
use super::palette::Palette;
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
        if ty.lane().is_float() { Shape::Exact(ty) } else { Shape::Number(ty) }
    }

    pub fn nonnull(class: Class) -> Shape {
        Shape::Object { class, nullable: false }
    }

    /// A shape that this one fits and that a constant can fit too.
    pub fn loosened(self) -> Shape {
        match self {
            Shape::Object { class, .. } => Shape::Object { class, nullable: true },
            other => Shape::any(other.ty()),
        }
    }
}

/// What kind of code a case holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Style {
    /// A history of loops and bridges, in version 1 of the IR.
    Version1,
    /// The same with trees in it, whose values cross guards, edges and calls like any other.
    Mixed,
    /// One [straight](super::straight) unit of trees.
    Straight,
}

impl Style {
    fn draw(choose: &mut Choices<'_, '_>, support: &Support) -> Style {
        if support.is_version_1() {
            return Style::Version1;
        }
        // A compiler of whole functions has most of its own rules in its selector, and a JIT in
        // what surrounds that.
        let (version_1, mixed) =
            if support.capabilities.compiles_slowly { (2, 7) } else { (18, 10) };
        match choose.below(32) {
            drawn if drawn < version_1 => Style::Version1,
            drawn if drawn < version_1 + mixed => Style::Mixed,
            _ => Style::Straight,
        }
    }

    /// Ranges for the number of ops.
    fn sizes(self, compiles_slowly: bool) -> &'static [(usize, usize)] {
        match self {
            Style::Straight => &[(4, 10), (8, 20), (12, 28), (20, 40)],
            _ if compiles_slowly => &[(6, 20), (10, 30), (10, 30), (25, 60)],
            _ => &[(6, 30), (25, 65), (25, 65), (50, 140)],
        }
    }

    /// The range for the number of runs that a new loop gets.
    fn runs(self, compiles_slowly: bool) -> (usize, usize) {
        match (self, compiles_slowly) {
            (Style::Straight, true) => (16, 16),
            (Style::Straight, false) => (6, 6),
            (_, true) => (6, 10),
            (_, false) => (2, 3),
        }
    }
}

#[derive(Debug)]
pub(super) struct Plan {
    pub style: Style,
    pub sizes: &'static [(usize, usize)],
    pub runs: (usize, usize),
    /// `None` in version 1.
    pub palette: Option<Palette>,
    /// The subject may lack an op that a statement brings along.
    pub is_limited: bool,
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
    /// How often a statement, an operand or a condition is a tree.
    pub tree_rate: u32,
    pub motif_rate: u32,
    /// How often an op in a tree has a constant on the left, and how often elsewhere.
    pub tree_constant_rates: [u32; 2],
    /// How often such a constant is converted from another type.
    pub conversion_rate: u32,
    /// How often an operand is a part of its tree that something else uses too.
    pub sharing_rate: u32,
    /// How often a promise is made where it is true.
    pub promise_rate: u32,
    pub layouts: Layouts,
    /// For each struct, what each field may hold, inherited ones included.
    pub fields: Vec<Vec<Shape>>,
    /// What every array of references holds.
    pub element: Shape,
    pub items: Vec<Item>,
    /// A power of two.
    pub min_len: usize,
    pub fixed: Vec<Fixed>,
    pub buffers: Vec<Buffer>,
    pub functions: Vec<Function>,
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
        const REFERENCE: Place = Place::Is(Type::Ref);
        let info = opcode.info();
        let places = || info.args.iter().chain(&info.result);
        let has_type = |place: &Place| number_types.iter().any(|&ty| place.admits(ty));
        if !places().all(|place| *place == REFERENCE || has_type(place)) {
            return false;
        }
        match opcode {
            Opcode::RawLoad | Opcode::RawStore => self.raw,
            Opcode::GuardNoException => self.calls,
            Opcode::SaveException | Opcode::RestoreException => self.calls && self.heap,
            _ if opcode.follows_its_op() => false,
            _ => match info.effect {
                Effect::Header | Effect::Terminator => false,
                Effect::Call => self.calls,
                _ => self.heap || places().all(|&place| place != REFERENCE),
            },
        }
    }
}

/// How an op gets into a case's mix.
struct Odds {
    /// How often it does, in a hundred.
    percent: u32,
    /// Its weight once it is in.
    tickets: usize,
}

impl Odds {
    /// There are far fewer ops with effects than without, so they get more tickets.
    fn of(opcode: Opcode, density: u32) -> Odds {
        let info = opcode.info();
        let is_indexed = info.args.starts_with(&[Place::Is(Type::Ref), Place::Is(Type::I64)]);
        let (percent, tickets) = match (info.effect, info.takes) {
            (Effect::Guard, _) => (50, 1),
            (Effect::Pure | Effect::Overflow | Effect::Hint, _) => (density, 1),
            _ if opcode == Opcode::CondCallValue => (40, 1 + density / 60),
            (Effect::Call, _) => (60, 1 + density / 30),
            (_, Takes::RawItem | Takes::Field) if is_indexed => (40, 1 + density / 60),
            (_, Takes::RawItem) => (90, 2 + density / 10),
            (_, Takes::Field) => (80, 2 + density / 20),
            _ => (50, 1),
        };
        Odds { percent, tickets: tickets as usize }
    }
}

/// Whether a subject takes the op, and the opposite that tuning may turn it into.
fn is_supported(support: &Support, opcode: Opcode) -> bool {
    support.has(opcode) && opposite(opcode).is_none_or(|other| support.has(other))
}

impl Plan {
    /// Draws a plan, and writes its settings and declarations into `case`.
    pub fn draw(choose: &mut Choices<'_, '_>, aim: &Aim, case: &mut Case) -> Plan {
        let support = &aim.support;
        let style = Style::draw(choose, support);
        let mut families = Families {
            heap: choose.chance(45) && support.types.contains(&Type::Ref),
            raw: choose.chance(25),
            calls: choose.chance(40) && support.has(Opcode::Call),
        };
        match style {
            Style::Version1 => {}
            Style::Mixed => families.raw = choose.chance(40),
            Style::Straight => {
                families = Families { heap: false, raw: choose.chance(35), calls: false };
            }
        }
        let mut number_types = vec![Type::I64];
        for (ty, percent) in [(Type::I32, 55), (Type::F64, 55), (Type::F32, 30)] {
            if choose.chance(percent) && support.types.contains(&ty) {
                number_types.push(ty);
            }
        }

        let density = choose.pick(&[15, 30, 60, 100]);
        let mut ops = vec![Opcode::IntAdd];
        let mut guards = vec![Opcode::GuardTrue, Opcode::GuardFalse];
        for &opcode in Opcode::VERSION_1 {
            if !families.allow(opcode, &number_types) || !is_supported(support, opcode) {
                continue;
            }
            let odds = Odds::of(opcode, density);
            if choose.chance(odds.percent) {
                let list = if opcode.effect() == Effect::Guard { &mut guards } else { &mut ops };
                list.extend(std::iter::repeat_n(opcode, odds.tickets));
            }
        }
        let mut items = Vec::new();
        for item in Item::ALL {
            let has_type = number_types.contains(&item.value_type());
            if has_type && (item == Item::I64 || choose.chance(50)) {
                items.push(item);
            }
        }

        let compiles_slowly = support.capabilities.compiles_slowly;
        let has_result = ops.contains(&Opcode::CallAssembler);
        let result_is_element = has_result && families.heap && choose.chance(50);
        let result_is_number = has_result && !result_is_element;
        let has_blocks =
            [Opcode::Block, Opcode::Goto, Opcode::Branch].iter().all(|&op| support.has(op));
        let mut plan = Plan {
            style,
            sizes: style.sizes(compiles_slowly),
            runs: style.runs(compiles_slowly),
            palette: None,
            is_limited: !support.has_all_of_version_1(),
            items,
            result: result_is_number.then(|| Shape::Number(choose.pick(&number_types))),
            ops,
            guards,
            number_types,
            guard_rate: choose.pick(&[5, 12, 25]),
            control_rate: if has_blocks { choose.pick(&[0, 0, 0, 10, 25, 45]) } else { 0 },
            loop_rate: choose.pick(&[0, 0, 60]),
            constant_rate: choose.pick(&[10, 25, 40]),
            nesting_rate: choose.pick(&[5, 20, 40]),
            idiom_rate: choose.pick(&[0, 4, 4, 15]),
            tree_rate: 0,
            motif_rate: 0,
            tree_constant_rates: [0, 0],
            conversion_rate: 0,
            sharing_rate: 0,
            promise_rate: 0,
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
        if style != Style::Version1 {
            plan.draw_trees(choose, support, families);
        }
        plan.declare(choose, families, case);
        if result_is_element {
            plan.result = Some(plan.element);
        }
        plan
    }

    fn draw_trees(&mut self, choose: &mut Choices<'_, '_>, support: &Support, families: Families) {
        let palette = Palette::draw(choose, support, families.heap);
        self.is_limited |= palette.roots.iter().any(|ty| ty.is_wide());
        self.palette = Some(palette);
        self.tree_rate = choose.pick(&[10, 25, 50]);
        self.motif_rate = choose.pick(&[0, 10, 25, 40]);
        // Mostly as an optimizer leaves them: on the right. The last is for constant folding.
        self.tree_constant_rates =
            choose.pick(&[[3, 20], [3, 35], [5, 50], [5, 65], [25, 35], [30, 50], [50, 60]]);
        self.conversion_rate = choose.pick(&[0, 0, 0, 15, 60]);
        self.sharing_rate = choose.pick(&[0, 8, 25]);
        self.promise_rate = choose.pick(&[0, 0, 0, 50, 100]);
    }

    fn declare(&mut self, choose: &mut Choices<'_, '_>, families: Families, case: &mut Case) {
        if families.heap {
            self.declare_heap(choose, case);
        }
        if families.raw {
            // A vector must fit, and an atomic be aligned from either end.
            let sizes: &[u64] =
                if self.palette.is_some() { &[32, 40, 64, 304] } else { &[8, 16, 24, 37, 64, 300] };
            for _ in 0..choose.between(1, 2) {
                self.declare_buffer(case, choose.pick(sizes));
            }
        }
        if families.calls {
            for _ in 0..choose.below(4) {
                self.declare_function(choose, case);
            }
        }
    }

    /// Whether a value of shape `given` may stand where `wanted` is needed.
    #[inline(always)]
    pub fn fits(&self, given: Shape, wanted: Shape) -> bool {
        match (given, wanted) {
            (
                Shape::Object { class, nullable },
                Shape::Object { class: wanted, nullable: may_be_null },
            ) => self.is_kind_of(class, wanted) && (may_be_null || !nullable),
            (Shape::Object { .. }, Shape::Opaque) => true,
            (Shape::Exact(_) | Shape::Fuel, Shape::Number(ty)) => given.ty() == ty,
            (Shape::Number(ty), Shape::Exact(wanted)) => ty == wanted && ty.lane().is_int(),
            _ => given == wanted,
        }
    }

    fn is_kind_of(&self, class: Class, wanted: Class) -> bool {
        match (class, wanted) {
            (Class::Struct(class), Class::Struct(wanted)) => {
                class == wanted || self.layouts.extends(class, wanted)
            }
            _ => class == wanted,
        }
    }

    /// An argument for a run.
    pub fn argument(&self, choose: &mut Choices<'_, '_>, shape: Shape) -> Operand {
        match shape {
            Shape::Fuel => (self.fuel_floor + choose.between(2, 4) as i64).into(),
            _ => self.constant(choose, shape),
        }
    }

    /// The type of an input, a parameter or a constant that is only passed on.
    pub fn value_type(&self, choose: &mut Choices<'_, '_>) -> Type {
        if let Some(palette) = &self.palette
            && choose.chance(55)
            && let Some(ty) = palette.such_as(choose, |ty| ty != Type::Ref)
        {
            return ty;
        }
        choose.pick(&self.number_types)
    }

    /// A constant or a fixed object that fits `shape`, which must not rule out null.
    pub fn constant(&self, choose: &mut Choices<'_, '_>, shape: Shape) -> Operand {
        if shape.ty().is_wide() {
            return choose.literal(shape.ty()).into();
        }
        if shape.ty() != Type::Ref {
            return choose.constant(shape.ty()).into();
        }
        let fits = |fixed: &&Fixed| self.fits(Shape::nonnull(fixed.class), shape);
        match choose.among(self.fixed.iter().filter(fits)) {
            Some(fixed) if !choose.chance(12) => fixed.object,
            _ => Const::NULL.into(),
        }
    }
}
