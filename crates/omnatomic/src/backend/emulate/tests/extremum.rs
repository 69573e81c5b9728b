//! Float `min` and `max` on a place with a GPU's four integer instructions.

use core::cell::Cell;

use crate::Value;
use crate::access::Access;
use crate::backend::{Code, Codes, Instruction, Place};
use crate::op::{self, Operation};
use crate::order::{LoadOrder, Order, Relaxed};
use crate::value::{Bits, Float};

#[derive(Clone, Copy)]
struct GpuWord<'a, B> {
    bits: &'a Cell<B>,
    exchanges: &'a Cell<u32>,
}

impl<B: Bits> Place for GpuWord<'_, B> {
    type Bits = B;

    const DIRECT: Codes = Codes::of(&[
        Code::SignedMin,
        Code::SignedMax,
        Code::UnsignedMin,
        Code::UnsignedMax,
    ]);

    fn load(self, _: impl LoadOrder) -> B {
        self.bits.get()
    }

    fn store(self, value: B, _: impl Order) {
        self.bits.set(value);
    }

    fn swap(self, value: B, _: impl Order) -> B {
        self.bits.replace(value)
    }

    fn compare_exchange(
        self,
        current: B,
        new: B,
        _: impl Order,
        _: impl LoadOrder,
    ) -> Result<B, B> {
        self.exchanges.set(self.exchanges.get() + 1);
        if self.bits.get() == current {
            Ok(self.bits.replace(new))
        } else {
            Err(self.bits.get())
        }
    }

    fn fetch<I: Instruction>(self, operand: B, _: impl Order) -> B {
        let old = self.bits.get();
        let [a, b] = [old, operand].map(|bits| bits.widen() << (64 - 8 * size_of::<B>()));
        let wins = match I::CODE {
            Code::SignedMin => (b as i64) < a as i64,
            Code::SignedMax => b as i64 > a as i64,
            Code::UnsignedMin => b < a,
            _ => b > a,
        };
        self.bits.replace(if wins { operand } else { old })
    }
}

fn agrees_with_the_meaning<O: Operation<T, Operand = T>, T: Value + Float>(values: &[T]) {
    for (&old, &operand) in values
        .iter()
        .flat_map(|a| values.iter().map(move |b| (a, b)))
    {
        let (bits, exchanges) = (&Cell::new(old.into_repr()), &Cell::new(0));
        // SAFETY: any bits are a float.
        let access = unsafe { Access::<T, _>::new(GpuWord { bits, exchanges }) };
        assert!(access.fetch_apply::<O>(operand, Relaxed).into_repr() == old.into_repr());
        assert!(bits.get() == O::apply(old, operand).into_repr());
        if old.partial_cmp(&operand).is_some() {
            assert_eq!(exchanges.get(), 0, "numbers must not reach the retry loop");
        }
    }
}

#[test]
fn integer_instructions_give_float_min_and_max_for_every_class() {
    macro_rules! check {
        ($($ty:ident)*) => {$(
            let magnitudes = [0.0, $ty::from_bits(1), 1.0, 2.5, $ty::MAX, $ty::INFINITY, $ty::NAN, $ty::from_bits($ty::INFINITY.to_bits() + 1)];
            let values = [magnitudes, magnitudes.map(|x| -x)].concat();
            agrees_with_the_meaning::<op::Min, _>(&values);
            agrees_with_the_meaning::<op::Max, _>(&values);
        )*};
    }
    check!(f32 f64);
}
