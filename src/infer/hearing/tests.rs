//! Parity with transformers, which `tests/reference/hearing/whisper.py` recorded.

use candle_core::Tensor;

use super::*;

#[test]
fn scores_and_words_match_transformers() -> Result<()> {
    let file = include_bytes!("../../../tests/reference/hearing/whisper.safetensors");
    let reference = candle_core::safetensors::load_buffer(file, &Device::Cpu)?;
    let (samples, hints) = (
        reference["samples"].to_vec1::<f32>()?,
        ["Dovrek".to_owned(), "Nim".to_owned()],
    );
    let ours = Transcriber::load(&crate::infer::models::for_tests("whisper-base")?)?;
    let logits = ours
        .whisper
        .hear(&ours.mel.of(&samples)?)?
        .next(&ours.prompt(&hints)?)?;
    let theirs = &reference["logits"];
    let error = (Tensor::new(&logits[..theirs.elem_count()], &Device::Cpu)? - theirs)?
        .abs()?
        .max_all()?
        .to_scalar::<f32>()?;
    println!("logits: {error:e}");
    assert!(error < 2e-3);
    assert_eq!(
        ours.decode(&samples, &hints)?,
        reference["tokens"].to_vec1::<u32>()?
    );
    Ok(())
}
