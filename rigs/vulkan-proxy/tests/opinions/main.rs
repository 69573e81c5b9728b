//! Second opinions on the Vulkan launcher and the committed SPIR-V. Each comes with a control, which
//! shows that it would object.

mod amd;
mod borrowed;
mod lengths;
mod other_cards;
mod owner;
mod process;
mod validation;
