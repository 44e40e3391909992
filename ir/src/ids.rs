//! The typed indices that name things.

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u32);

        impl $name {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

ids! {
    /// Names a guard or a `finish`. The client chooses it.
    ExitId,
    /// Names a label. The client chooses it.
    LabelId,
    /// Names a loop. The client chooses it.
    LoopId,
    /// Names a block within its unit. Keep these dense.
    BlockId,
    /// Names a struct, in order of declaration.
    StructId,
    /// Names a function, buffer or fixed object.
    GlobalId,
}
