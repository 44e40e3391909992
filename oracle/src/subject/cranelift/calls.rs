//! Calls: by name or by address, with or without a table of exception handlers.

use cranelift_codegen::ir::{
    self as clif, AbiParam, BlockArg, ExceptionTableData, ExtFuncData, ExternalName, FuncRef,
    GlobalValueData, InstBuilder, SigRef, Signature, Value, types,
};
use cranelift_codegen::isa::CallConv;
use sidexit_ir::{Abi, Item, Target};

use super::emit::{Emitter, Habit, clif_type};
use super::link::name_of;
use super::memory::item_type;
use crate::subject::function::{Sign, Var};

enum Callee {
    Named(FuncRef),
    At(Value),
}

pub(super) fn signature(
    target: Target,
    abi: Abi,
    params: impl IntoIterator<Item = clif::Type>,
    result: Option<clif::Type>,
) -> Signature {
    let param = |ty| match (target, ty) {
        // RISC-V's convention keeps a 32-bit integer sign-extended.
        (Target::Riscv64, types::I32) => AbiParam::new(ty).sext(),
        _ => AbiParam::new(ty),
    };
    Signature {
        params: params.into_iter().map(param).collect(),
        returns: result.map(param).into_iter().collect(),
        call_conv: if abi == Abi::Win64 { CallConv::WindowsFastcall } else { CallConv::SystemV },
    }
}

impl Emitter<'_> {
    pub fn call(
        &mut self,
        result: Option<Var>,
        callee: Var,
        abi: Abi,
        args: &[Var],
        narrow: Option<Item>,
    ) {
        let returned = result.map(|result| narrow.map_or(clif_type(result.ty), item_type));
        let params = args.iter().map(|arg| clif_type(arg.ty));
        let mut signature = signature(self.target(), abi, params, returned);
        if narrow.is_some() {
            // Such a callee leaves the upper bits dirty.
            signature.returns = returned.map(AbiParam::new).into_iter().collect();
        }
        let signature = self.cursor.func.import_signature(signature);
        let callee = self.callee(callee, signature);
        let args: Vec<Value> = args.iter().map(|&arg| self.value(arg)).collect();

        let tries = abi == Abi::SysV && self.habit(Habit::Handlers, 3) == 1;
        let value = if tries {
            self.try_call(callee, signature, &args, returned)
        } else {
            let call = match callee {
                Callee::Named(function) => self.cursor.ins().call(function, &args),
                Callee::At(address) => self.cursor.ins().call_indirect(signature, address, &args),
            };
            self.cursor.func.dfg.inst_results(call).first().copied()
        };
        if let Some((result, value)) = result.zip(value) {
            let value = narrow.map_or(value, |item| self.resize(types::I64, Sign::of(item), value));
            self.define(result, value);
        }
    }

    fn callee(&mut self, callee: Var, signature: SigRef) -> Callee {
        let form = self.habit(Habit::Calls, 4);
        let Some(&[address]) = self.source.constant(callee).filter(|_| form != 0) else {
            return Callee::At(self.value(callee));
        };
        let name = self.cursor.func.declare_imported_user_function(name_of(address as u64));
        let name = ExternalName::User(name);
        if form == 1 {
            let data =
                GlobalValueData::Symbol { name, offset: 0.into(), colocated: false, tls: false };
            let symbol = self.cursor.func.create_global_value(data);
            return Callee::At(self.cursor.ins().symbol_value(types::I64, symbol));
        }
        let data = ExtFuncData { name, signature, colocated: false, patchable: false };
        let function = self.cursor.func.import_function(data);
        match form {
            2 => Callee::At(self.cursor.ins().func_addr(types::I64, function)),
            _ => Callee::Named(function),
        }
    }

    /// Nothing is ever thrown, but the call ends its block.
    fn try_call(
        &mut self,
        callee: Callee,
        signature: SigRef,
        args: &[Value],
        returned: Option<clif::Type>,
    ) -> Option<Value> {
        let dfg = &mut self.cursor.func.dfg;
        let next = dfg.make_block();
        let result = returned.map(|ty| dfg.append_block_param(next, ty));
        let normal = dfg.block_call(next, result.map(|_| BlockArg::TryCallRet(0)).as_slice());
        let handlers = dfg.exception_tables.push(ExceptionTableData::new(signature, normal, []));
        match callee {
            Callee::Named(function) => self.cursor.ins().try_call(function, args, handlers),
            Callee::At(address) => self.cursor.ins().try_call_indirect(address, args, handlers),
        };
        self.switch_to(next);
        result
    }
}
