//! Typed indices into the tables of a profile or of the dictionary. Zero is each table's empty entry.

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u32);

        impl $name {
            pub const EMPTY: Self = Self(0);

            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

id!(
    /// A name, path, label key or label value.
    StringId
);
id!(
    /// A method or block in a file.
    FunctionId
);
id!(
    /// A line of a function.
    LocationId
);
id!(
    /// A node of the prefix tree of stacks, standing for the path from the root to it.
    StackId
);
id!(
    /// The labels of a sample.
    LabelSetId
);
