//! Numbers all ids in order of first mention, as the parser does.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::{Answer, Case, Expected, Helper, Names, Step};
use crate::{Descr, Entry, Operand, Unit, Value};

#[derive(Debug)]
struct Numbering<K>(FxHashMap<K, u32>);

impl<K> Default for Numbering<K> {
    fn default() -> Self {
        Numbering(FxHashMap::default())
    }
}

impl<K: Hash + Eq> Numbering<K> {
    fn of(&mut self, key: K) -> u32 {
        let next = self.0.len() as u32;
        *self.0.entry(key).or_insert(next)
    }
}

impl Numbering<u32> {
    fn apply(&mut self, id: &mut u32) {
        *id = self.of(*id);
    }
}

#[derive(Debug, Default)]
struct Local {
    values: Numbering<Value>,
    blocks: Numbering<u32>,
}

impl Local {
    fn value(&mut self, value: &mut Value) {
        *value = Value::new(self.values.of(*value) as usize, value.ty());
    }
}

#[derive(Debug, Default)]
struct Global {
    exits: Numbering<u32>,
    labels: Numbering<u32>,
    loops: Numbering<u32>,
    data: Numbering<u32>,
}

impl Global {
    fn data(&mut self, id: &mut u32) {
        if *id >= Helper::FIRST_DATA_GLOBAL {
            *id = Helper::FIRST_DATA_GLOBAL + self.data.of(*id);
        }
    }

    fn operand(&mut self, local: &mut Local, operand: &mut Operand) {
        match operand {
            Operand::Value(value) => local.value(value),
            Operand::Global(id, _) => self.data(&mut id.0),
            Operand::Const(_) | Operand::Wide(_) => {}
        }
    }

    fn unit(&mut self, unit: &mut Unit) -> Local {
        let mut local = Local::default();
        for input in &mut unit.inputs {
            local.value(input);
        }
        for op in &mut unit.ops {
            if let Some(result) = &mut op.result {
                local.value(result);
            }
            match &mut op.descr {
                Descr::Label(id) => self.labels.apply(&mut id.0),
                Descr::Loop(id) => self.loops.apply(&mut id.0),
                Descr::Edges(edges) => {
                    for edge in edges {
                        local.blocks.apply(&mut edge.block.0);
                    }
                }
                Descr::Block(id) => {
                    local.blocks.apply(&mut id.0);
                    for param in &mut op.args {
                        self.operand(&mut local, param);
                    }
                }
                _ => {}
            }
            op.for_each_use_mut(|operand| self.operand(&mut local, operand));
            if let Some(exit) = &mut op.exit {
                self.exits.apply(&mut exit.id.0);
            }
        }
        unit.value_count = local.values.0.len();
        unit.spelling = Default::default();
        local
    }
}

impl Case {
    /// Drops all spellings and numbers every id by first mention. Structs keep their numbers.
    pub fn renumber(&mut self) {
        self.names = Names::default();
        let mut global = Global::default();
        let mut locals: FxHashMap<Entry, Local> = FxHashMap::default();
        for step in &mut self.steps {
            match step {
                Step::Struct { .. } => {}
                Step::Data { id, .. } | Step::Function { id, .. } => global.data(&mut id.0),
                Step::Answers { function, answers, .. } => {
                    global.data(&mut function.0);
                    for answer in answers {
                        match answer {
                            Answer::Give(constant) => {
                                global.operand(&mut Local::default(), constant)
                            }
                            Answer::Raise(exception) => global.data(&mut exception.0),
                        }
                    }
                }
                Step::Invalidate { target, .. } => global.loops.apply(&mut target.0),
                Step::Loop { id, unit } => {
                    global.loops.apply(&mut id.0);
                    locals.insert(Entry::Loop(*id), global.unit(unit));
                }
                Step::Bridge { guard, unit } => {
                    global.exits.apply(&mut guard.0);
                    locals.insert(Entry::Bridge(*guard), global.unit(unit));
                }
                Step::Osr(osr) => {
                    global.loops.apply(&mut osr.id.0);
                    match &mut osr.source {
                        Entry::Loop(id) | Entry::Osr(id) => global.loops.apply(&mut id.0),
                        Entry::Bridge(guard) => global.exits.apply(&mut guard.0),
                    }
                    let local = locals.entry(osr.source).or_default();
                    local.blocks.apply(&mut osr.block.0);
                    for (value, fixed) in &mut osr.values {
                        local.value(value);
                        if let Some(fixed) = fixed {
                            global.operand(local, fixed);
                        }
                    }
                }
                Step::Run(run) => {
                    global.loops.apply(&mut run.target.0);
                    for arg in &mut run.args {
                        global.operand(&mut Local::default(), arg);
                    }
                    let Some((exit, values)) = &mut run.expect else { continue };
                    global.exits.apply(&mut exit.0);
                    for value in values {
                        if let Expected::Global(id) = value {
                            global.data(&mut id.0);
                        }
                    }
                }
            }
        }
    }
}
