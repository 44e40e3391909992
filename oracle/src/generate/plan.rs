//! What is settled before a case's code is written: its theme, its mix of ops, its settings and its
//! data.

use sidexit_ir::case::Case;
use sidexit_ir::{Class, Const, Item, Layouts, Opcode, Operand, Rule, Type};

use super::choices::Choices;
use super::declarations::{Buffer, Fixed, Function};
use super::mix::{Families, Mix};
use super::palette::{Palette, Wishes};
use super::schedule::{Style, Sweep, Task};
use super::settings::Aim;
use super::shape::Shape;
use super::theme::{Size, Tails, Theme};
use crate::coverage::computes;
use crate::subject::Support;

/// Chances in a hundred.
#[derive(Debug)]
pub(super) struct Rates {
    pub guard: u32,
    pub control: u32,
    /// How often control flow is a loop, and inside one an early way out.
    pub looping: u32,
    pub constant: u32,
    /// How often an operand is computed just for its use.
    pub nesting: u32,
    /// How often a statement, an operand or a condition is a tree.
    pub tree: u32,
    /// How often a constant in a tree is converted from another type.
    pub conversion: u32,
    /// How often a [trivial](super::trivial) op follows one of a tree, or stands for a constant.
    pub trivial: u32,
    /// How often a promise is made where it is true.
    pub promise: u32,
    /// How often an access goes where others go, or next to that.
    pub locality: u32,
    /// How often an index is a constant.
    pub known_index: u32,
    /// How often an input, a parameter or an argument has the type of the one before it.
    pub uniformity: u32,
}

impl Rates {
    fn draw(choose: &mut Choices<'_, '_>, style: Style, theme: Theme) -> Rates {
        let mut rates = Rates {
            guard: choose.pick(&[5, 12, 25]),
            control: choose.pick(&[0, 0, 0, 10, 25, 45]),
            looping: choose.pick(&[0, 0, 60]),
            constant: choose.pick(&[10, 25, 40]),
            nesting: choose.pick(&[5, 20, 40]),
            tree: choose.pick(&[0, 0, 10, 25, 50]),
            conversion: choose.pick(&[0, 0, 0, 0, 15, 60]),
            trivial: choose.pick(&[0, 0, 0, 0, 0, 0, 20, 50]),
            promise: choose.pick(&[0, 0, 0, 50, 100]),
            locality: choose.pick(&[0, 40, 80]),
            known_index: choose.pick(&[20, 45, 45, 95]),
            uniformity: choose.pick(&[0, 0, 70, 95]),
        };
        // The sweep needs each producer to feed its consumer directly.
        if matches!(style, Style::Sweep(_)) {
            rates.trivial = 0;
        }
        match theme {
            _ if style != Style::History => rates.tree = 100,
            Theme::Anything => {}
            Theme::Branches => {
                rates.control = choose.pick(&[25, 45, 70]);
                rates.looping = choose.pick(&[0, 0, 0, 25]);
            }
            Theme::Loops => {
                rates.control = choose.pick(&[0, 25, 45]);
                rates.looping = 75;
            }
            Theme::Classes | Theme::Bridges => rates.guard = choose.pick(&[25, 50]),
            _ => {
                rates.guard = choose.pick(&[0, 5, 12]);
                rates.control = choose.pick(&[0, 0, 0, 10, 20]);
                rates.nesting = choose.pick(&[5, 15]);
                rates.tree = choose.pick(&[0, 10, 25]);
            }
        }
        if theme.is_about_memory() {
            rates.locality = choose.pick(&[60, 85, 95]);
        }
        rates
    }
}

#[derive(Debug)]
pub(super) struct Plan {
    pub style: Style,
    pub theme: Theme,
    pub tails: Tails,
    /// Those of a part of the sweep.
    pub tasks: Vec<Task>,
    pub compiles_slowly: bool,
    /// `None` if the case has no trees.
    pub palette: Option<Palette>,
    /// The subject may lack an op that a statement brings along.
    pub is_limited: bool,
    pub mix: Mix,
    pub number_types: Vec<Type>,
    pub rates: Rates,
    /// Of branches and loops within each other.
    pub max_depth: u32,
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

/// The one op and the one type of the focus that a case is written for.
#[derive(Clone, Copy, Debug)]
struct Wanted {
    op: Option<Opcode>,
    ty: Option<Type>,
}

impl Wanted {
    /// Only a history has ops with effects, and it needs 64-bit integers.
    fn style(self, scheduled: Style, support: &Support) -> Style {
        let needs_history = self.op.is_some_and(|op| !computes(op)) || self.ty == Some(Type::Ref);
        match scheduled {
            Style::History if !support.holds(Type::I64) => Style::Trees,
            _ if needs_history && support.holds(Type::I64) => Style::History,
            _ => scheduled,
        }
    }

    fn theme(self, choose: &mut Choices<'_, '_>, support: &Support) -> Theme {
        let themes = Theme::TICKETS.into_iter();
        let fits = |theme: &Theme| {
            self.op.is_some_and(|op| theme.favours(op))
                || self.ty == Some(Type::Ref) && theme.needs_heap()
        };
        let is_supported = |theme: &Theme| {
            let mut favoured = Opcode::VERSION_1.iter().filter(|&&opcode| theme.favours(opcode));
            *theme == Theme::Anything || favoured.any(|&opcode| support.has(opcode))
        };
        let fitting = choose.sometimes_among(75, themes.clone().filter(fits));
        fitting.or_else(|| choose.among(themes.filter(is_supported))).unwrap_or(Theme::Anything)
    }

    fn families(
        self,
        choose: &mut Choices<'_, '_>,
        support: &Support,
        style: Style,
        theme: Theme,
    ) -> Families {
        let [heap, raw, calls] = match (style, theme) {
            (Style::Sweep(_), _) => [0, 0, 0],
            (Style::Trees, _) => [15, 35, 0],
            _ if self.op.is_some_and(|op| !computes(op) && !theme.favours(op)) => [70, 70, 70],
            (_, Theme::Anything) => [45, 30, 40],
            (_, Theme::RawMemory) => [0, 100, 60],
            (_, Theme::Calls) => [40, 30, 100],
            _ if theme.needs_heap() => [100, 0, 40],
            _ => [20, 25, 30],
        };
        Families {
            heap: choose.chance(heap) && support.holds(Type::Ref) && support.holds(Type::I64),
            raw: choose.chance(raw) && support.holds(Type::I64),
            calls: choose.chance(calls) && support.has(Opcode::Call),
        }
    }

    fn number_types(self, choose: &mut Choices<'_, '_>, support: &Support) -> Vec<Type> {
        let mut types = vec![Type::I64];
        for (ty, percent) in [(Type::I32, 55), (Type::F64, 55), (Type::F32, 30)] {
            if (choose.chance(percent) || self.ty == Some(ty)) && support.holds(ty) {
                types.push(ty);
            }
        }
        types
    }

    /// Whether only a tree can give it.
    fn needs_trees(self) -> bool {
        self.op.is_some_and(|op| computes(op) || op.info().rule == Rule::Atomic)
            || self.ty.is_some_and(Type::is_wide)
    }

    /// The types of a form of the op, and on the type if it has such a form.
    fn types(self, choose: &mut Choices<'_, '_>, sweep: &Sweep) -> Vec<Type> {
        let forms = self.op.map_or(&[][..], |op| sweep.repertoire.forms_of(op)).iter();
        let signatures = forms.map(|form| form.signature);
        let on_type = signatures.clone().filter(|form| form.types().any(|ty| Some(ty) == self.ty));
        let on_scalars = signatures.clone().filter(|form| form.types().all(|ty| !ty.is_wide()));
        let signature = choose
            .among(on_type)
            .or_else(|| choose.sometimes_among(50, on_scalars))
            .or_else(|| choose.among(signatures));
        let of_signature =
            signature.into_iter().flat_map(|form| form.result.into_iter().chain(form.types()));
        self.ty.filter(|&ty| ty != Type::Ref).into_iter().chain(of_signature).collect()
    }
}

impl Plan {
    /// Draws a plan, and writes its settings and declarations into `case`.
    pub fn draw(
        choose: &mut Choices<'_, '_>,
        aim: &Aim,
        sweep: &Sweep,
        scheduled: Style,
        case: &mut Case,
    ) -> Plan {
        let support = &aim.support;
        let compiles_slowly = support.capabilities.compiles_slowly;
        let wanted = Wanted {
            op: choose.among(aim.focus.ops.iter().copied()).map(|op| leading_to(choose, op)),
            ty: choose.among(aim.focus.types.iter().copied()),
        };
        let style = wanted.style(scheduled, support);
        let theme =
            if style == Style::History { wanted.theme(choose, support) } else { Theme::Anything };
        let families = wanted.families(choose, support, style, theme);
        let number_types = wanted.number_types(choose, support);
        let mut plan = Plan {
            style,
            theme,
            tails: Tails::draw(choose, theme, compiles_slowly),
            tasks: Vec::new(),
            compiles_slowly,
            palette: None,
            is_limited: !support.has_all_of_version_1(),
            mix: Mix::draw(choose, support, theme, families, &number_types, wanted.op),
            rates: Rates::draw(choose, style, theme),
            items: draw_items(choose, theme, &number_types),
            number_types,
            max_depth: 4,
            layouts: Layouts::default(),
            fields: Vec::new(),
            element: Shape::Opaque,
            min_len: choose.pick(&[1, 2, 4, 4, 8, 32]),
            fixed: Vec::new(),
            buffers: Vec::new(),
            functions: Vec::new(),
            result: None,
            fuel_floor: choose.pick(&[0, 0, 0, 3, -2, i32::MAX.into()]),
        };
        if ![Opcode::Block, Opcode::Goto, Opcode::Branch].iter().all(|&op| support.has(op)) {
            plan.rates.control = 0;
        }
        plan.max_depth += plan.tails.draw_if_long(choose, Size::Nesting).unwrap_or(0) as u32;
        if let Style::Sweep(number) = style {
            plan.tasks = sweep.tasks(choose, number, &aim.focus);
            plan.is_limited = true;
        }
        if style == Style::Trees && choose.chance(50) {
            plan.tails.lengthen(Size::SwitchKeys);
        }
        // Only trees bring wide values, which a compiler of whole functions has most rules for.
        if compiles_slowly && plan.rates.tree == 0 && choose.chance(70) {
            plan.rates.tree = 25;
        }
        if wanted.needs_trees() {
            plan.rates.tree = plan.rates.tree.max(50);
        }
        if plan.rates.tree > 0 {
            let wishes =
                Wishes { op: wanted.op, types: wanted.types(choose, sweep), families, theme };
            let palette = Palette::draw(choose, support, &wishes);
            plan.is_limited |= palette.roots.iter().any(|ty| ty.is_wide());
            plan.palette = Some(palette);
        }
        case.settings = aim.draw_settings(choose, families.heap);
        plan.declare(choose, families, case);
        if style == Style::History && plan.mix.ops.contains(&Opcode::CallAssembler) {
            let number = Shape::Number(choose.pick(&plan.number_types));
            plan.result =
                Some(if families.heap && choose.chance(50) { plan.element } else { number });
        }
        plan
    }

    /// About how many ops the case has.
    pub fn draw_size(&self, choose: &mut Choices<'_, '_>) -> usize {
        let is_brief = self.tails.has(Size::Trips) || self.tails.has(Size::Jumps);
        let is_scalar = self.palette.as_ref().is_some_and(|palette| !palette.roots[0].is_vector());
        let ranges: &[(usize, usize)] = match (self.style, self.compiles_slowly) {
            (Style::Sweep(_), _) if !self.tasks.is_empty() => return 0,
            (Style::History, _) if is_brief => &[(10, 35)],
            (Style::History, true) => &[(6, 20), (10, 30), (10, 30), (25, 60)],
            (Style::History, false) => &[(6, 30), (25, 65), (25, 65), (50, 140)],
            // Scalars are cheap to compile, and seldom send a compiler to its fallback.
            (_, true) if is_scalar => &[(8, 20), (20, 50), (40, 90), (40, 90)],
            (_, true) => &[(4, 10), (8, 20), (12, 28), (20, 40)],
            (_, false) => &[(10, 60), (80, 200), (150, 320), (150, 320)],
        };
        let (fewest, most) = choose.pick(ranges);
        let for_nesting = 6 * (self.max_depth as usize - 4);
        choose.between(fewest, most)
            + for_nesting
            + self.tails.draw_if_long(choose, Size::Ops).unwrap_or(0)
    }

    /// How many runs a new loop gets, apart from those that are to fail a guard.
    pub fn draw_runs(&self, choose: &mut Choices<'_, '_>) -> usize {
        match (self.style, self.compiles_slowly) {
            (Style::History, true) => choose.between(6, 10),
            (Style::History, false) => choose.between(2, 5),
            (_, true) => 20,
            (_, false) => 13,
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
            (Shape::Exact(_) | Shape::Fuel | Shape::Index(_), Shape::Number(ty)) => {
                given.ty() == ty
            }
            (Shape::Index(bound), Shape::Index(wanted)) => bound <= wanted,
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
            Shape::Fuel => {
                // Each call of a loop passes all the fuel on, so with calls it must be little.
                let long = self.tails.sometimes(choose, Size::Jumps, 60);
                let long = long.filter(|_| self.result.is_none());
                (self.fuel_floor + long.unwrap_or_else(|| choose.between(2, 4)) as i64).into()
            }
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

    /// A constant that fits `shape`. If that rules out null, a fixed object must fit it, and an
    /// address must be a buffer's start.
    pub fn constant(&self, choose: &mut Choices<'_, '_>, shape: Shape) -> Operand {
        match shape {
            Shape::Index(bound) => return (choose.place(bound) as i64).into(),
            Shape::Address { buffer, .. } => return self.buffers[buffer].start,
            _ if shape.ty() != Type::Ref => return choose.literal(shape.ty()).into(),
            _ => {}
        }
        let may_be_null = !matches!(shape, Shape::Object { nullable: false, .. });
        let fits = |fixed: &&Fixed| self.fits(Shape::nonnull(fixed.class), shape);
        match choose.among(self.fixed.iter().filter(fits)) {
            Some(fixed) if !(may_be_null && choose.chance(12)) => fixed.object,
            _ => Const::NULL.into(),
        }
    }
}

/// An op that brings `opcode` along, for a guard that only follows another op.
fn leading_to(choose: &mut Choices<'_, '_>, opcode: Opcode) -> Opcode {
    use Opcode::*;
    match opcode {
        GuardOverflow | GuardNoOverflow => choose.pick(&[IntAddOvf, IntSubOvf, IntMulOvf]),
        GuardNotForced | ForceToken => CallMayForce,
        _ => opcode,
    }
}

/// The types that memory holds. With few of them, accesses to one place more often agree.
fn draw_items(choose: &mut Choices<'_, '_>, theme: Theme, number_types: &[Type]) -> Vec<Item> {
    let percent = if theme.is_about_memory() { choose.pick(&[15, 30, 60]) } else { 50 };
    let mut items = Vec::new();
    for item in Item::ALL {
        if number_types.contains(&item.value_type()) && choose.chance(percent) {
            items.push(item);
        }
    }
    // A load and a store that differ in nothing but their sign.
    if let Some(&item) = choose.sometimes_among(50, items.iter().filter(|item| item.is_narrow())) {
        let is_twin =
            |other: &Item| other.is_narrow() && other.size() == item.size() && *other != item;
        items.extend(Item::ALL.into_iter().find(is_twin));
    }
    if items.is_empty() || choose.chance(50) {
        items.push(Item::I64);
    }
    items
}
