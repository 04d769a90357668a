//! The addresses of the VM's structures. Each is valid for as long as its Ruby object is kept alive.

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct ThreadPointer(pub usize);

/// That of a fiber's execution context, which is a part of the fiber.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct FiberPointer(pub(super) usize);

/// A thread keeps its Ractor alive. The default stands for the main one.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct RactorPointer(pub(super) usize);

impl RactorPointer {
    pub const MAIN: Self = Self(0);
}
