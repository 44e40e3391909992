//! Reads emitted code with iced-x86, a decoder that owes nothing to our encoder.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Formatter, Instruction, IntelFormatter, Mnemonic};

/// What decoding a unit showed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Decoded {
    Emulable,
    /// It holds an instruction that Unicorn is not known to get right.
    NotEmulable(Mnemonic),
    /// The offset, and what is wrong there.
    Malformed(u64, &'static str),
}

pub(crate) fn instructions(code: &[u8], address: u64) -> impl Iterator<Item = Instruction> {
    Decoder::with_ip(64, code, address, DecoderOptions::NONE).into_iter()
}

pub(crate) fn text(instruction: &Instruction) -> String {
    let (mut formatter, mut text) = (IntelFormatter::new(), String::new());
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_space_after_operand_separator(true);
    options.set_branch_leading_zeros(false);
    options.set_show_branch_size(false);
    options.set_rip_relative_addresses(true);
    formatter.format(instruction, &mut text);
    text
}

/// Unicorn has no AVX, gets 128-bit VEX forms silently wrong, and has known errors in several BMI
/// instructions. So it runs only what is listed here.
fn is_emulable(mnemonic: Mnemonic) -> bool {
    use Mnemonic::*;
    #[rustfmt::skip]
    let listed = matches!(mnemonic,
        Add | Sub | And | Or | Xor | Cmp | Test | Neg | Not | Imul | Mul | Div | Idiv | Cdq | Cqo | Lea
        | Shl | Shr | Sar | Shlx | Shrx | Sarx | Mov | Movsx | Movsxd | Movzx | Movsb | Cmovns | Nop
        | Push | Pop | Leave | Call | Ret | Jmp
        | Jo | Jno | Jb | Jae | Je | Jne | Jbe | Ja | Js | Jns | Jp | Jnp | Jl | Jge | Jle | Jg
        | Setb | Setae | Sete | Setne | Setbe | Seta | Setp | Setnp | Setl | Setge | Setle | Setg
        | Movaps | Movd | Movq | Movss | Movsd | Andps | Xorps | Ucomiss | Ucomisd
        | Addss | Addsd | Subss | Subsd | Mulss | Mulsd | Divss | Divsd | Sqrtss | Sqrtsd
        | Cvtsi2sd | Cvttsd2si | Cvtsd2ss | Cvtss2sd
    );
    listed
}

/// Checks units, reusing its memory from one to the next.
#[derive(Debug, Default)]
pub(crate) struct Inspector {
    starts: Vec<bool>,
    jumps: Vec<(u64, u64)>,
}

impl Inspector {
    /// Decodes all of `code`, and checks that each jump within it lands on an instruction.
    pub fn inspect(&mut self, code: &[u8], mut each: impl FnMut(&Instruction)) -> Decoded {
        self.starts.clear();
        self.starts.resize(code.len(), false);
        self.jumps.clear();
        let (mut decoder, mut instruction) = (Decoder::new(64, code, DecoderOptions::NONE), Instruction::default());
        let mut verdict = Decoded::Emulable;
        while decoder.can_decode() {
            decoder.decode_out(&mut instruction);
            if instruction.is_invalid() {
                return Decoded::Malformed(instruction.ip(), "the bytes are no instruction");
            }
            if !is_emulable(instruction.mnemonic()) {
                verdict = Decoded::NotEmulable(instruction.mnemonic());
            }
            if matches!(instruction.flow_control(), FlowControl::UnconditionalBranch | FlowControl::ConditionalBranch) {
                let target = instruction.near_branch_target();
                if target < code.len() as u64 {
                    self.jumps.push((instruction.ip(), target));
                } else if instruction.len() == 2 {
                    return Decoded::Malformed(instruction.ip(), "a short jump leaves the unit");
                }
            }
            self.starts[instruction.ip() as usize] = true;
            each(&instruction);
        }
        let astray = self.jumps.iter().find(|&&(_, target)| !self.starts[target as usize]);
        astray.map_or(verdict, |&(from, _)| Decoded::Malformed(from, "a jump lands inside an instruction"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn inspect(code: &[u8]) -> Decoded {
        Inspector::default().inspect(code, |_| {})
    }

    #[test]
    fn broken_code_is_caught() {
        assert_eq!(inspect(&[0x90, 0xeb, 0xfd]), Decoded::Emulable);
        assert_eq!(inspect(&[0x90, 0x06]), Decoded::Malformed(1, "the bytes are no instruction"));
        assert_eq!(inspect(&[0x48, 0x99, 0xeb, 0xfd]), Decoded::Malformed(2, "a jump lands inside an instruction"));
        assert_eq!(inspect(&[0xeb, 0x40]), Decoded::Malformed(0, "a short jump leaves the unit"));
    }

    #[test]
    fn vex_floats_are_kept_from_unicorn() {
        assert_eq!(inspect(&[0xc5, 0xfb, 0x58, 0xc1]), Decoded::NotEmulable(Mnemonic::Vaddsd));
    }
}
