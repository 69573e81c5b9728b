//! A cell: one call of the library, with every choice made.

use std::fmt;

macro_rules! axes {
    ($($(#[$doc:meta])* $name:ident { $($variant:ident)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
        #[strum(serialize_all = "snake_case")]
        pub(super) enum $name { $($variant),* }

        impl $name {
            pub(super) const ALL: &[Self] = &[$(Self::$variant),*];
        }
    )*};
}

// Variants are spelt as in the library, so that `Debug` writes them as source. `Display`
// writes an operation as its method.
axes! {
    Order { Relaxed Acquire Release AcqRel SeqCst }
    Scope { Thread Subgroup Workgroup Cluster Device System }
    Space { Generic Global Shared }
    /// What an operation returns: nothing, the old value or the new one.
    Form { Plain Fetch After }
    Op {
        Fence Load Store Swap CompareExchange CompareExchangeWeak Update TryUpdate
        Add Sub Mul Div Rem Min Max Minimum Maximum And Or Xor Nand Shl Shr Inc Dec IncMod DecMod
        Neg Abs Not
    }
    Ty { Bool U8 I8 U16 I16 U32 I32 U64 I64 Usize Isize Pointer F16 Bf16 F32 F64 Complex U128 }
}

use Op::*;
use Ty::*;

impl Order {
    pub(super) const LOADS: &[Self] = &[Self::Relaxed, Self::Acquire, Self::SeqCst];

    /// Whether this gives all that `other` does.
    pub(super) fn covers(self, other: Self) -> bool {
        self >= other && (self, other) != (Self::Release, Self::Acquire)
    }

    /// The weakest ordering that covers both.
    pub(super) fn join(self, other: Self) -> Self {
        let covers_both = |order: &&Self| order.covers(self) && order.covers(other);
        *Self::ALL.iter().find(covers_both).unwrap_or(&Self::SeqCst)
    }
}

impl Op {
    /// Whether it is a type in `omnatomic::op`, with three forms.
    pub(super) fn has_forms(self) -> bool {
        self >= Add
    }

    /// Whether it takes a second ordering, for its reads.
    pub(super) fn can_fail(self) -> bool {
        (CompareExchange..=TryUpdate).contains(&self)
    }

    pub(super) fn orders(self) -> &'static [Order] {
        match self {
            Fence => &Order::ALL[1..],
            Load => Order::LOADS,
            Store => &[Order::Relaxed, Order::Release, Order::SeqCst],
            _ => Order::ALL,
        }
    }
}

impl Ty {
    pub(super) fn rust(self) -> String {
        match self {
            Pointer => "*mut u8".into(),
            Complex => "Complex<f32>".into(),
            _ => format!("{self:?}").to_lowercase(),
        }
    }

    /// The size on a target with 64-bit addresses.
    pub(super) fn bytes(self) -> usize {
        match self {
            Bool | U8 | I8 => 1,
            U16 | I16 | F16 | Bf16 => 2,
            U32 | I32 | F32 => 4,
            U128 => 16,
            _ => 8,
        }
    }

    pub(super) fn is_integer(self) -> bool {
        (U8..=Isize).contains(&self)
    }

    pub(super) fn is_signed(self) -> bool {
        matches!(self, I8 | I16 | I32 | I64 | Isize)
    }

    pub(super) fn is_float(self) -> bool {
        (F16..=F64).contains(&self)
    }

    pub(super) fn has(self, op: Op) -> bool {
        let real = self.is_integer() || self.is_float();
        match op {
            Fence => self == U32,
            // The rest of its operations are the same retry loop.
            _ if self == U128 => matches!(op, Load | Store | Swap | CompareExchange | Add | Max),
            Add | Sub | Mul | Div => real || self == Complex,
            Rem | Min | Max | Inc | Dec | Neg => real,
            Minimum | Maximum | Abs => self.is_float(),
            And | Or | Xor | Nand | Not => self.is_integer() || self == Bool,
            Shl | Shr => self.is_integer(),
            IncMod | DecMod => self.is_integer() && !self.is_signed(),
            _ => true,
        }
    }
}

/// The library's type that holds the value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Holder {
    Atomic,
    Packed,
    /// `AtomicSum` of this many lanes. One lane is the plain number.
    Sum(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cell {
    pub(super) holder: Holder,
    pub(super) ty: Ty,
    pub(super) op: Op,
    pub(super) space: Space,
    pub(super) scope: Scope,
    pub(super) form: Form,
    pub(super) order: Order,
    /// The second ordering of an operation that [can fail](Op::can_fail), and otherwise `Relaxed`.
    pub(super) failure: Order,
}

impl Cell {
    /// The relaxed, result-less cell in global memory.
    pub(super) fn new(holder: Holder, ty: Ty, op: Op) -> Self {
        Self {
            holder,
            ty,
            op,
            space: Space::Global,
            scope: Scope::Device,
            form: Form::Plain,
            order: op.orders()[0],
            failure: Order::Relaxed,
        }
    }

    /// The cell in `space`, at the scope that is usual there.
    pub(super) fn within(self, space: Space) -> Self {
        let scope = match space {
            Space::Shared => Scope::Workgroup,
            _ => Scope::Device,
        };
        Self {
            space,
            scope,
            ..self
        }
    }

    pub(super) fn lanes(self) -> usize {
        match self.holder {
            Holder::Sum(lanes) => lanes,
            _ => 1,
        }
    }

    /// The Rust type of the value.
    pub(super) fn value(self) -> String {
        match self.lanes() {
            1 => self.ty.rust(),
            lanes => format!("[{}; {lanes}]", self.ty.rust()),
        }
    }

    pub(super) fn holder_name(self) -> &'static str {
        match self.holder {
            Holder::Atomic => "Atomic",
            Holder::Packed => "Packed",
            Holder::Sum(_) => "AtomicSum",
        }
    }

    /// The generic arguments of the holder.
    pub(super) fn arguments(self) -> String {
        format!("<{}, {:?}, {:?}>", self.value(), self.scope, self.space)
    }

    pub(super) fn method(self) -> String {
        match self.form {
            Form::Plain => self.op.to_string(),
            Form::Fetch => format!("fetch_{}", self.op),
            Form::After => format!("{}_fetch", self.op),
        }
    }

    pub(super) fn returns(self) -> bool {
        self.form != Form::Plain || (self.op == Load || (Swap..=TryUpdate).contains(&self.op))
    }

    /// The orderings, as the call takes them.
    pub(super) fn orderings(self) -> String {
        if self.op.can_fail() {
            format!("{:?}, {:?}", self.order, self.failure)
        } else {
            format!("{:?}", self.order)
        }
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.op == Fence {
            return write!(f, "fence({:?}, {:?})", self.order, self.scope);
        }
        let holder = self.holder_name();
        let arguments = self.arguments();
        write!(
            f,
            "{holder}{arguments}::{}({})",
            self.method(),
            self.orderings()
        )
    }
}
