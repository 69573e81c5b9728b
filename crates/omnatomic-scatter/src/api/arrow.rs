//! Arrow's arrays, with their nulls.

use super::view::{AsView, Bitmap, Place, Sealed, View};
use crate::{Element, Error};
use arrow_array::cast::AsArray;
use arrow_array::types as arrow;
use arrow_array::{Array, ArrowPrimitiveType, BooleanArray, PrimitiveArray};

fn with_nulls_of<'a>(array: &'a dyn Array, view: View<'a>) -> View<'a> {
    let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
    View {
        validity: nulls.map(|nulls| Bitmap {
            bytes: nulls.validity(),
            offset: nulls.offset(),
        }),
        ..view
    }
}

impl<P: ArrowPrimitiveType> Sealed for PrimitiveArray<P> {}

impl<P: ArrowPrimitiveType<Native: Element>> AsView for PrimitiveArray<P> {
    type Element = P::Native;

    fn as_view(&self) -> View<'_> {
        with_nulls_of(self, self.values()[..].as_view())
    }

    #[inline]
    fn as_plain(&self) -> Option<&[P::Native]> {
        (self.null_count() == 0).then(|| &self.values()[..])
    }
}

impl Sealed for BooleanArray {}

impl AsView for BooleanArray {
    type Element = bool;

    fn as_view(&self) -> View<'_> {
        let bits = Bitmap {
            bytes: self.values().values(),
            offset: self.values().offset(),
        };
        with_nulls_of(self, View::at(Place::Packed(bits, self.len())))
    }
}

impl<'a> View<'a> {
    /// An Arrow array whose type is known at run time, such as a column of a `RecordBatch`.
    ///
    /// # Errors
    /// It holds neither integers, floats nor booleans. Of a dictionary, pass the `keys`.
    pub fn from_arrow(array: &'a dyn Array) -> Result<Self, Error> {
        macro_rules! first_of {
            ($($type:ident)*) => {
                array.as_boolean_opt().map(AsView::as_view)
                    $(.or_else(|| array.as_primitive_opt::<arrow::$type>().map(AsView::as_view)))*
            };
        }
        let view = first_of! {
            Int8Type Int16Type Int32Type Int64Type UInt8Type UInt16Type UInt32Type UInt64Type
            Float16Type Float32Type Float64Type
        };
        view.ok_or(Error::Unsupported(
            "an Arrow array must hold integers, floats or booleans",
        ))
    }
}
