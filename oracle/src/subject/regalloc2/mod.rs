//! regalloc2 behind our [`Allocator`] trait.
//!
//! The selected code becomes a [`function`] of regalloc2's, whose own checker then judges what it
//! allocates, unless it is too large for that. That output is [turned back](output) into an
//! allocation for our verifier to judge, once it has what regalloc2 knows nothing of: the
//! [widths of moves, and stack maps](contents).

mod contents;
mod function;
mod output;
#[cfg(test)]
mod tests;

use regalloc2::checker::Checker;
use regalloc2::{Algorithm, Block, Ctx, RegallocOptions};
use sidexit_backend::Allocator;
use sidexit_backend::mir::{Allocation, Code, RegisterFile};
use sidexit_ir::faults::Faults;

use function::Function;

/// About the most bytes that regalloc2's checker may hold, and the most steps that it may take.
const CHECKERS_ALLOWANCE: usize = 64 << 20;

/// One of regalloc2's allocators. It panics if regalloc2 fails, or its checker objects.
pub struct Regalloc2 {
    algorithm: Algorithm,
    /// fastalloc lets late operands that may be anywhere take the last register from an early
    /// one that needs it.
    avoids_starvation: bool,
    is_checked: bool,
    context: Ctx,
}

impl Regalloc2 {
    /// The backtracking allocator.
    pub fn ion() -> Regalloc2 {
        Regalloc2 {
            algorithm: Algorithm::Ion,
            avoids_starvation: false,
            is_checked: true,
            context: Ctx::default(),
        }
    }

    /// The single-pass allocator.
    pub fn fastalloc() -> Regalloc2 {
        Regalloc2 { avoids_starvation: true, ..Regalloc2::fastalloc_unguarded() }
    }

    /// The single-pass allocator, with nothing done to stay clear of its known bug.
    pub(super) fn fastalloc_unguarded() -> Regalloc2 {
        Regalloc2 { algorithm: Algorithm::Fastalloc, ..Regalloc2::ion() }
    }

    /// The same without regalloc2's checks of its input and output, for timing.
    pub(super) fn unchecked(self) -> Regalloc2 {
        Regalloc2 { is_checked: false, ..self }
    }

    fn run(&mut self, code: &Code, registers: &RegisterFile) -> Function {
        let function = Function::new(code, registers, self.algorithm, self.avoids_starvation);
        let options = RegallocOptions {
            verbose_log: false,
            validate_ssa: self.is_checked,
            algorithm: self.algorithm,
        };
        if let Err(error) =
            regalloc2::run_with_ctx(&function, &function.machine, &options, &mut self.context)
        {
            panic!("regalloc2 fails with {error}");
        }
        function
    }

    /// The checker keeps, for each block and each location, the set of all virtual registers that
    /// the location has been equal to, dead ones too. Each parameter may join each set, and each
    /// definition goes through all locations. A chain of 5,000 blocks takes it over a gigabyte.
    fn is_within_the_checkers_reach(&self, function: &Function) -> bool {
        use regalloc2::Function as _;
        const REGISTERS: usize = 64;
        const BYTES_OF_A_SET: usize = 100;
        let locations = REGISTERS + self.context.output.num_spillslots;
        let blocks = function.num_blocks();
        let params: usize = (0..blocks).map(|at| function.block_params(Block::new(at)).len()).sum();
        let cost = blocks * (BYTES_OF_A_SET + params) + function.num_insts();
        cost.saturating_mul(locations) <= CHECKERS_ALLOWANCE
    }

    fn check(&self, function: &Function) -> Result<(), String> {
        let mut checker = Checker::new(function, &function.machine);
        checker.prepare(&self.context.output);
        checker
            .run()
            .map_err(|errors| format!("regalloc2's checker rejects its allocation\n{errors:?}"))
    }

    fn translate(
        &self,
        function: &Function,
        code: &Code,
        registers: &RegisterFile,
        allocation: &mut Allocation,
    ) {
        output::translate(function, &self.context.output, code, registers, allocation);
        contents::complete(code, registers, allocation);
    }
}

impl Allocator for Regalloc2 {
    fn allocate(
        &mut self,
        code: &Code,
        registers: &RegisterFile,
        _: Faults,
        allocation: &mut Allocation,
    ) {
        let function = self.run(code, registers);
        if self.is_checked && self.is_within_the_checkers_reach(&function) {
            self.check(&function).unwrap_or_else(|objection| panic!("{objection}"));
        }
        self.translate(&function, code, registers, allocation);
    }
}
