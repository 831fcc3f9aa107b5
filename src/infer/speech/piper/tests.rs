//! Parity with ONNX Runtime with the noise off, which `tests/reference/speech/piper.py` recorded.

use super::*;
use crate::infer::speech::Voice;

const PHONEMES: &str = "ðə ɹˈəʊp snˈaps!";

#[test]
fn samples_match_onnx_runtime() -> Result<()> {
    let folder = crate::infer::models::for_tests("piper")?;
    let file = include_bytes!("../../../../tests/reference/speech/piper.safetensors");
    let reference = candle_core::safetensors::load_buffer(file, &Device::Cpu)?;
    let voices = Voice::list(&folder)?;
    assert!(voices.len() >= 2);
    for (name, path) in voices {
        let piper = Piper::load(&path, &Device::Cpu)?;
        let ours = piper.forward(
            &piper.ids(PHONEMES),
            Scales {
                noise_scale: 0.0,
                length_scale: 1.0,
                noise_w: 0.0,
            },
        )?;
        let theirs = &reference[&name];
        let difference = (Tensor::new(ours, &Device::Cpu)? - theirs)?;
        let error = (difference.sqr()?.sum_all()? / theirs.sqr()?.sum_all()?)?
            .sqrt()?
            .to_scalar::<f32>()?;
        println!("{name}: {error:e}");
        assert!(error < 1e-3);
    }
    Ok(())
}
