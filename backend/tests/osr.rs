//! The graph that on-stack replacement builds for each shape of loop.

use std::collections::BTreeSet;

use sidexit_backend::case::{Case, Step};
use sidexit_backend::ir::{BlockId, Descr, LoopId, Op, Opcode, Operand, Unit};
use sidexit_backend::{Jit, NoHeap, Options, osr};

/// A unit without labels, as blocks of ops. Block 0 is the entry.
struct Graph {
    blocks: Vec<Vec<Op>>,
    succs: Vec<Vec<usize>>,
}

impl Graph {
    fn of(unit: &Unit) -> Graph {
        let blocks: Vec<Vec<Op>> =
            unit.ops.chunk_by(|_, next| next.opcode != Opcode::Block).map(Vec::from).collect();
        let find =
            |id: BlockId| blocks.iter().position(|ops| ops[0].descr == Descr::Block(id)).unwrap();
        let succs = |ops: &Vec<Op>| {
            ops.last().unwrap().edges().iter().map(|edge| find(edge.block)).collect()
        };
        Graph { succs: blocks.iter().map(succs).collect(), blocks }
    }

    /// The blocks that `from` reaches without passing `avoided`.
    fn reached(&self, from: usize, avoided: Option<usize>) -> BTreeSet<usize> {
        let mut seen = BTreeSet::new();
        let mut stack = vec![from];
        while let Some(block) = stack.pop() {
            if Some(block) != avoided && seen.insert(block) {
                stack.extend(&self.succs[block]);
            }
        }
        seen
    }

    fn edges(&self) -> impl Iterator<Item = (usize, usize)> {
        self.succs
            .iter()
            .enumerate()
            .flat_map(|(from, succs)| succs.iter().map(move |&to| (from, to)))
    }

    fn is_back_edge(&self, (from, to): (usize, usize)) -> bool {
        !self.reached(0, Some(to)).contains(&from)
    }

    /// A graph is reducible if it has no cycle once the edges to dominators are gone.
    fn is_reducible(&self) -> bool {
        let mut forward = Graph { blocks: Vec::new(), succs: vec![Vec::new(); self.succs.len()] };
        for (from, to) in self.edges().filter(|&edge| !self.is_back_edge(edge)) {
            forward.succs[from].push(to);
        }
        forward.edges().all(|(from, to)| !forward.reached(to, None).contains(&from))
    }

    /// For each loop, in sorted order: its depth from 1, its entry edges and its back edges.
    fn loops(&self) -> Vec<(usize, usize, usize)> {
        let back: Vec<(usize, usize)> =
            self.edges().filter(|&edge| self.is_back_edge(edge)).collect();
        let headers: BTreeSet<usize> = back.iter().map(|edge| edge.1).collect();
        let holds = |outer: usize, block: usize| {
            outer == block
                || back
                    .iter()
                    .any(|&(from, to)| to == outer && self.reached(block, Some(to)).contains(&from))
        };
        let describe = |&header: &usize| {
            let back_edges = back.iter().filter(|edge| edge.1 == header).count();
            let entries = self.edges().filter(|edge| edge.1 == header).count() - back_edges;
            (headers.iter().filter(|&&outer| holds(outer, header)).count(), entries, back_edges)
        };
        let mut loops: Vec<_> = headers.iter().map(describe).collect();
        loops.sort_unstable();
        loops
    }

    fn count(&self, opcode: Opcode) -> usize {
        self.blocks.iter().flatten().filter(|op| op.opcode == opcode).count()
    }

    /// What each edge to the block after the entry passes.
    fn first_block_args(&self) -> Vec<Vec<Operand>> {
        let first = self.blocks[0].last().unwrap().edges()[0].block;
        let edges = self.blocks.iter().flatten().flat_map(Op::edges);
        edges.filter(|edge| edge.block == first).map(|edge| edge.args.clone()).collect()
    }
}

struct Entered {
    unit: Unit,
    graph: Graph,
    jit: Jit,
}

/// Applies the `osr` step that ends `text`, checks what holds for every shape, and compiles it.
fn enter(text: &str) -> Entered {
    let case = Case::parse(text).unwrap();
    let Some(Step::Osr(step)) = case.steps.last() else { panic!("the last step is no osr") };
    let source = case.unit(step.source).unwrap();
    let mut jit = Jit::new(Options::default()).unwrap();
    let unit = jit.osr_unit(step.id, source, step.block, &step.values).unwrap();
    let graph = Graph::of(&unit);
    let listing = case.names.unit_text(&unit);

    assert!(graph.is_reducible(), "{listing}");
    assert_eq!(graph.reached(0, None).len(), graph.blocks.len(), "a block dangles in {listing}");
    assert_eq!(
        graph.blocks[0].iter().map(|op| op.opcode).collect::<Vec<_>>(),
        [Opcode::Goto],
        "{listing}"
    );
    assert_eq!(unit.inputs.len(), step.inputs().count());
    // Compiling runs the IR check, so no use is left without its definition.
    jit.compile_osr(step.id, "entered", source, step.block, &step.values).unwrap();
    Entered { unit, graph, jit }
}

impl Entered {
    fn run(&self, args: &[u64]) -> Vec<i64> {
        // SAFETY: these units touch no memory and call nothing.
        let left = unsafe { self.jit.run(LoopId(1), args, &NoHeap) };
        left.values.iter().map(|value| value.unwrap().signed()).collect()
    }

    fn input(&self, position: usize) -> Operand {
        self.unit.inputs[position].into()
    }
}

#[test]
fn the_reducibility_check_rejects_a_loop_with_two_entries() {
    let graph = |entry: &str| {
        let text = format!(
            "[i0]\n{entry}\nblock a()\ngoto b()\nblock b()\nbranch i0 ? a() : c()\nblock c()\n\
             finish()"
        );
        Graph::of(Case::parse(&text).unwrap().units().next().unwrap().1)
    };
    assert!(graph("branch i0 ? a() : c()").is_reducible());
    assert!(!graph("branch i0 ? a() : b()").is_reducible());
}

#[test]
fn an_empty_loop() {
    let entered =
        enter("loop f []\ngoto spin()\nblock spin()\ngoto spin()\nosr g [] from f at spin");
    assert_eq!(entered.graph.succs, [[1], [1]]);
}

#[test]
fn one_phi_takes_the_entry_value_in_place_of_the_initial_one() {
    let entered = enter(
        "loop f []
         goto head(1)
         block head(i0)
         branch i0 ? head(0) : out()
         block out()
         finish(i0)
         osr g [i0] from f at head",
    );
    assert_eq!(entered.graph.first_block_args(), [[entered.input(0)], [0i64.into()]]);
    assert_eq!(entered.graph.loops(), [(1, 1, 1)]);
    assert_eq!(entered.run(&[9]), [0]);
}

#[test]
fn the_prologue_is_removed() {
    let entered = enter(
        "loop f [i0]
         i1 = int_mul(i0, i0)
         branch i0 ? left() : right()
         block left()
         guard_true(i1) []
         goto head(1)
         block right()
         goto head(2)
         block head(i2)
         i3 = int_sub(i2, 1)
         branch i3 ? head(i3) : out()
         block out()
         finish(i1)
         osr g [i2, i1] from f at head",
    );
    assert_eq!(entered.graph.succs, [vec![1], vec![1, 2], vec![]]);
    assert_eq!(
        [Opcode::IntMul, Opcode::GuardTrue].map(|opcode| entered.graph.count(opcode)),
        [0, 0]
    );
    assert_eq!(entered.run(&[3, 77]), [77]);
}

/// A loop that counts `i1` up to `i0` and then runs `rest`.
fn with_body(rest: &str, values: &str) -> Entered {
    enter(&format!(
        "loop f [i0]
         goto head(0)
         block head(i1)
         i2 = int_lt(i1, i0)
         branch i2 ? body() : out()
         block out()
         finish(i1)
         block body()
         i3 = int_add(i1, 1)
         {rest}
         osr g [{values}] from f at head"
    ))
}

#[test]
fn a_body_with_one_exit() {
    let entered = with_body("goto head(i3)", "i1, i0");
    assert_eq!(entered.graph.succs, [vec![1], vec![2, 3], vec![1], vec![]]);
    // The limit never changes, so it is no parameter.
    assert_eq!(entered.graph.first_block_args()[0], [entered.input(0)]);
    assert_eq!([entered.run(&[3, 8]), entered.run(&[9, 8])], [[8], [9]]);
}

#[test]
fn a_body_with_two_exits() {
    let entered = with_body("i4 = int_ne(i3, 6)\nbranch i4 ? head(i3) : out()", "i1, i0");
    assert_eq!(entered.graph.succs, [vec![1], vec![2, 3], vec![1, 3], vec![]]);
    assert_eq!([entered.run(&[3, 8]), entered.run(&[6, 8])], [[5], [8]]);
}

#[test]
fn a_body_with_two_back_edges() {
    let entered = with_body(
        "i4 = int_and(i3, 1)\ni5 = int_add(i3, 3)\nbranch i4 ? head(i3) : head(i5)",
        "i1, i0",
    );
    assert_eq!(entered.graph.loops(), [(1, 1, 2)]);
    assert_eq!(entered.graph.first_block_args().len(), 3);
    assert_eq!(entered.run(&[2, 8]), [11]);
}

/// Rows `i1` down to 1, each adding its number to `i2` three times. `latch` ends a row.
fn nest(latch: &str, entry: &str) -> Entered {
    enter(&format!(
        "loop f [i0]
         goto outer(i0, 0)
         block outer(i1, i2)
         branch i1 ? inner(3, i2) : out()
         block inner(i3, i4)
         i5 = int_add(i4, i1)
         i6 = int_sub(i3, 1)
         branch i6 ? inner(i6, i5) : latch()
         block latch()
         i7 = int_sub(i1, 1)
         {latch}
         block out()
         finish(i2)
         osr g {entry}"
    ))
}

#[test]
fn a_nest_of_two_peels_the_inner_loop() {
    let entered = nest("goto outer(i7, i5)", "[i3, i4, i1] from f at inner");
    // The rest of the inner loop, then a whole nest.
    assert_eq!(entered.graph.loops(), [(1, 1, 1), (1, 1, 1), (2, 1, 1)]);
    assert_eq!(entered.graph.first_block_args()[0], [entered.input(0), entered.input(1)]);
    assert_eq!([Opcode::IntAdd, Opcode::Finish].map(|opcode| entered.graph.count(opcode)), [2, 1]);
    assert_eq!(entered.run(&[2, 100, 3]), [100 + 2 * 3 + 3 * 2 + 3]);
}

#[test]
fn entering_the_outer_loop_copies_nothing() {
    let entered = nest("goto outer(i7, i5)", "[i1, i2] from f at outer");
    assert_eq!(entered.graph.loops(), [(1, 1, 1), (2, 1, 1)]);
    assert_eq!(entered.run(&[2, 100]), [109]);
}

#[test]
fn an_outer_loop_with_two_back_edges_merges_both_on_entry() {
    let entered = nest(
        "i8 = int_and(i1, 1)\nbranch i8 ? outer(i7, i5) : outer(i7, 1000)",
        "[i3, i4, i1] from f at inner",
    );
    assert_eq!(entered.graph.loops(), [(1, 1, 1), (1, 2, 2), (2, 1, 1)]);
    assert_eq!([entered.run(&[2, 100, 1]), entered.run(&[2, 100, 2])], [[102], [1003]]);
}

#[test]
fn a_nest_of_three_peels_both_enclosing_loops() {
    let entered = enter(
        "loop f [i0]
         goto outer(i0, 0)
         block outer(i1, i2)
         branch i1 ? middle(2, i2) : out()
         block middle(i3, i4)
         goto inner(3, i4)
         block inner(i5, i6)
         i7 = int_add(i6, 1)
         i8 = int_sub(i5, 1)
         branch i8 ? inner(i8, i7) : latch()
         block latch()
         i9 = int_sub(i3, 1)
         i10 = int_sub(i1, 1)
         branch i9 ? middle(i9, i7) : outer(i10, i7)
         block out()
         finish(i2)
         osr g [i5, i6, i3, i1] from f at inner",
    );
    // Nests of one, two and three. Both earlier ones can leave straight for the last.
    assert_eq!(
        entered.graph.loops(),
        [(1, 1, 1), (1, 1, 1), (1, 2, 1), (2, 1, 1), (2, 1, 1), (3, 1, 1)]
    );
    assert_eq!([Opcode::IntAdd, Opcode::Finish].map(|opcode| entered.graph.count(opcode)), [3, 1]);
    assert_eq!(
        [entered.run(&[2, 100, 2, 3]), entered.run(&[1, 100, 1, 2])],
        [[100 + 2 + 3 + 12], [100 + 1 + 6]]
    );
}

#[test]
fn a_specialized_frame_folds_its_values_and_their_branches() {
    let rest = "i4 = int_gt(i0, 100)\nbranch i4 ? big() : head(i3)\nblock big()\n\
                i5 = int_mul(i3, i3)\ngoto head(i5)";
    let general = with_body(rest, "i1, i0");
    let special = with_body(rest, "i1, i0=8");
    let counts = |entered: &Entered| {
        [Opcode::IntGt, Opcode::IntMul, Opcode::Branch].map(|op| entered.graph.count(op))
    };
    assert_eq!([counts(&general), counts(&special)], [[1, 1, 2], [0, 0, 1]]);
    assert_eq!([general.run(&[3, 8]), special.run(&[3])], [[8], [8]]);
}

#[test]
fn a_fixed_parameter_holds_for_the_first_iteration_only() {
    let entered = with_body("goto head(i3)", "i1=3, i0=8");
    assert_eq!(entered.graph.first_block_args()[0], [3i64.into()]);
    assert_eq!(entered.run(&[]), [8]);
}

#[test]
fn the_entry_values_are_the_parameters_and_all_that_is_live() {
    let text = "[i0, i1, i2]\ngoto head(i0)\nblock head(i3)\nguard_true(i3) [i2]\ngoto head(0)";
    let case = Case::parse(text).unwrap();
    let unit = case.units().next().unwrap().1;
    let names: Vec<String> =
        osr::values_at(unit, BlockId(0)).unwrap().into_iter().map(|v| unit.value_name(v)).collect();
    assert_eq!(names, ["i3", "i2"]);
}
