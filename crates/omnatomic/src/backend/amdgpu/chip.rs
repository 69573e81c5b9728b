//! Which of LLVM's atomics become one instruction on the chip of this build. The rest are LLVM's
//! own retry loops. A chip that is not known here is told only of the integer instructions.

use crate::backend::Code::*;
use crate::backend::Codes;
use crate::scope::sealed::Level;
use crate::space::sealed::Region;

const fn is(prefix: &str) -> bool {
    let (mut chip, mut prefix) = (env!("OMNATOMIC_GFX").as_bytes(), prefix.as_bytes());
    while let ([a, chip_rest @ ..], [b, prefix_rest @ ..]) = (chip, prefix) {
        if *a != *b {
            return false;
        }
        (chip, prefix) = (chip_rest, prefix_rest);
    }
    prefix.is_empty()
}

const CDNA2: bool = is("gfx90a");
const CDNA3: bool = is("gfx94") || is("gfx95");
const RDNA3: bool = is("gfx11");

const BITWISE: Codes = Codes::of(&[And, Or, Xor]);
const OTHER_INTEGER: Codes = Codes::of(&[
    Sub,
    SignedMin,
    SignedMax,
    UnsignedMin,
    UnsignedMax,
    IncMod,
    DecMod,
]);

pub(super) const fn native(bytes: usize, scope: Level, space: Region) -> Codes {
    let shared = matches!(space, Region::Shared);
    // A generic address may be host memory, and PCIe has only add and the exchanges. CDNA 3 keeps
    // the rest atomic there too, within the device.
    let reaches = !matches!(space, Region::Generic) || (CDNA3 && !matches!(scope, Level::System));
    let words = Codes::of(&[Add])
        .or(OTHER_INTEGER.when(reaches))
        .or(Codes::of(&[AddF32]).when(shared || (reaches && (CDNA2 || CDNA3 || RDNA3))))
        .or(Codes::of(&[AddF64]).when(reaches && (CDNA2 || CDNA3)));
    BITWISE.when(reaches).or(words.when(bytes >= 4))
}
