//! Tiny GGUF planners, with Qwen's architectures and special tokens.

use std::collections::BTreeSet;
use std::path::Path;

use candle_core::quantized::gguf_file::{self, Value};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{Device, Tensor};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

pub const CONTROL: [&str; 3] = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"];
pub const TAGS: [&str; 6] = [
    "<tool_call>",
    "</tool_call>",
    "<tool_response>",
    "</tool_response>",
    "<think>",
    "</think>",
];
const HEAD: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    /// Plain attention, JSON calls.
    Qwen3,
    /// Hybrid attention, XML calls.
    Qwen35,
    /// Plain attention, and a chat template with no tools.
    Toolless,
}

/// Seeded random weights: the harshest test of the protocol.
pub fn write_random(path: &Path, family: Family) {
    write_random_with(path, family, &[]);
}

/// With these of its architecture's figures added or replaced.
pub fn write_random_with(path: &Path, family: Family, figures: &[(&str, u32)]) {
    let (tokens, merges) = vocabulary(&[]);
    let mut model = Gguf::new(family, &tokens, merges, 64, 1.0);
    for (key, figure) in figures {
        model.metadata.retain(|(known, _)| known != key);
        model.metadata.push((key.to_string(), Value::U32(*figure)));
    }
    model.random("token_embd.weight", &[tokens.len(), 64], 0.0, 1.0);
    model.random("output.weight", &[tokens.len(), 64], 0.0, 0.3);
    model.write(path);
}

/// Knows only the letter `a`, in a SentencePiece vocabulary.
pub fn write_sentencepiece(path: &Path) {
    let tokens: Vec<_> = CONTROL
        .iter()
        .chain(&["▁", "a", "▁a", "\n"])
        .map(|token| token.to_string())
        .collect();
    let mut model = Gguf::new(Family::Qwen3, &tokens, Vec::new(), 64, 1.0);
    model
        .metadata
        .retain(|(key, _)| !["tokenizer.ggml.model", "tokenizer.ggml.merges"].contains(&&**key));
    model
        .metadata
        .push(("tokenizer.ggml.model".into(), Value::String("llama".into())));
    model.random("token_embd.weight", &[tokens.len(), 64], 0.0, 1.0);
    model.write(path);
}

/// A Qwen3.5 that ends every argument as soon as its grammar allows, sets the time to dusk, and proposes no change.
pub fn write_terse(path: &Path) {
    let (tokens, merges) = vocabulary(&["none"]);
    let liking = |token: &String| {
        if *token == spell("\n") {
            0.6
        } else if token == "none" || token.ends_with("dusk") {
            0.3
        } else {
            0.0
        }
    };
    let mut model = Gguf::new(Family::Qwen35, &tokens, merges, 64, 0.0);
    model.random("token_embd.weight", &[tokens.len(), 64], 1.0, 0.0);
    model.add(
        "output.weight",
        &[tokens.len(), 64],
        tokens
            .iter()
            .flat_map(|token| [liking(token); 64])
            .collect(),
    );
    model.write(path);
}

/// A Qwen3 that answers every request with the same two responses, each a single token.
///
/// Unbiased, it opens a reply with Response 2. A tool-call bias over 4 makes it open with the call.
pub fn write_parrot(path: &Path, first_after_opener: &str, second: &str) {
    let (tokens, merges) = vocabulary(&[first_after_opener, second]);
    let id = |text: &str| {
        tokens
            .iter()
            .position(|token| *token == text || *token == spell(text))
            .unwrap()
    };
    // Each step is (token, next token, logit). The layers add nothing, so the last token alone decides.
    let steps = [
        ("\n", second, 34.0),
        ("\n", TAGS[0], 30.0),
        (TAGS[0], first_after_opener, 30.0),
        (first_after_opener, CONTROL[2], 30.0),
        (second, CONTROL[2], 30.0),
    ];
    let (mut embedding, mut output) = (vec![0.0; tokens.len() * 64], vec![0.0; tokens.len() * 64]);
    for (token, next, logit) in steps {
        let axis = steps.iter().position(|step| step.0 == token).unwrap();
        embedding[id(token) * 64 + axis] = 1.0;
        // The norm stretches a unit vector of 64 to length 8.
        output[id(next) * 64 + axis] = logit / 8.0;
    }
    let mut model = Gguf::new(Family::Qwen3, &tokens, merges, 64, 0.0);
    model.add("token_embd.weight", &[tokens.len(), 64], embedding);
    model.add("output.weight", &[tokens.len(), 64], output);
    model.write(path);
}

/// Every byte, the words of the prompts, and the special tokens; with the merges that reach the words.
pub fn vocabulary(whole_texts: &[&str]) -> (Vec<String>, Vec<String>) {
    let corpus = concat!(
        include_str!("../../prompts/system.md"),
        include_str!("../../prompts/example.toml")
    );
    let words = corpus.split(|c: char| !c.is_ascii_alphabetic());
    let prefixes: BTreeSet<_> = words
        .flat_map(|word| (1..=word.len()).map(|end| format!("Ġ{}", &word[..end])))
        .collect();
    let merges = prefixes
        .iter()
        .map(|prefix| prefix.split_at(prefix.len() - 1))
        .map(|(left, right)| format!("{left} {right}"))
        .collect();
    let extras = [
        " [",
        "[generated",
        "［",
        ".\"",
        ".\n",
        "\",",
        "),",
        "\u{1b}[31m",
    ]
    .iter()
    .chain(whole_texts)
    .map(|text| spell(text));
    let specials = CONTROL.iter().chain(&TAGS).map(|text| text.to_string());
    (
        (0..=255)
            .map(|byte| letter(byte).to_string())
            .chain(prefixes)
            .chain(extras)
            .chain(specials)
            .collect(),
        merges,
    )
}

/// GPT-2's printable stand-in for a byte.
fn letter(byte: u8) -> char {
    let is_printable = |byte: &u8| matches!(byte, 33..=126 | 161..=172 | 174..);
    let hidden_before = (0..byte).filter(|byte| !is_printable(byte)).count() as u32;
    if is_printable(&byte) {
        byte.into()
    } else {
        char::from_u32(256 + hidden_before).unwrap()
    }
}

fn spell(text: &str) -> String {
    text.bytes().map(letter).collect()
}

/// ChatML, with what Qwen's templates add: a tools list, calls, results, and a switch for reasoning.
fn chat_template(family: Family) -> String {
    let call = match family {
        Family::Toolless => {
            return "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n\n".to_owned();
        }
        Family::Qwen3 => "{{ c.function | tojson }}",
        Family::Qwen35 => {
            "<function={{ c.function.name }}>{% for k, v in c.function.arguments.items() %}<parameter={{ k }}>{{ v }}</parameter>{% endfor %}</function>"
        }
    };
    include_str!("chat.jinja").replace("CALL", call)
}

struct Gguf {
    metadata: Vec<(String, Value)>,
    tensors: Vec<(String, QTensor)>,
    rng: ChaCha8Rng,
}

impl Gguf {
    /// Two layers, whose weights are multiplied by `strength`.
    fn new(
        family: Family,
        tokens: &[String],
        merges: Vec<String>,
        hidden: usize,
        strength: f32,
    ) -> Self {
        let hybrid = family == Family::Qwen35;
        let architecture = if hybrid { "qwen35" } else { "qwen3" };
        let strings =
            |texts: Vec<String>| Value::Array(texts.into_iter().map(Value::String).collect());
        let kind = |token: &String| {
            if CONTROL.contains(&&**token) {
                3
            } else if TAGS.contains(&&**token) {
                4
            } else {
                1
            }
        };
        let sizes = [
            ("block_count", 2),
            ("context_length", 32_768),
            ("embedding_length", hidden),
            ("feed_forward_length", hidden),
            ("attention.head_count", 1),
            ("attention.head_count_kv", 1),
            ("attention.key_length", HEAD),
            ("attention.value_length", HEAD),
            ("rope.dimension_count", HEAD),
            ("ssm.conv_kernel", 4),
            ("ssm.state_size", HEAD),
            ("ssm.group_count", 1),
            ("ssm.time_step_rank", 1),
            ("ssm.inner_size", HEAD),
            ("full_attention_interval", 2),
        ];
        let shape = sizes
            .map(|(key, size)| (key, Value::U32(size as u32)))
            .into_iter()
            .chain([
                ("attention.layer_norm_rms_epsilon", Value::F32(1e-6)),
                (
                    "rope.dimension_sections",
                    Value::Array([6, 5, 5, 0].map(Value::I32).into()),
                ),
            ]);
        let general = [
            (
                "general.architecture",
                Value::String(architecture.to_owned()),
            ),
            ("tokenizer.ggml.model", Value::String("gpt2".to_owned())),
            ("tokenizer.ggml.pre", Value::String("qwen2".to_owned())),
            ("tokenizer.ggml.tokens", strings(tokens.to_vec())),
            (
                "tokenizer.ggml.token_type",
                Value::Array(tokens.iter().map(kind).map(Value::I32).collect()),
            ),
            ("tokenizer.ggml.merges", strings(merges)),
            (
                "tokenizer.ggml.eos_token_id",
                Value::U32(tokens.iter().position(|token| token == CONTROL[2]).unwrap() as u32),
            ),
            ("tokenizer.ggml.add_bos_token", Value::Bool(false)),
            (
                "tokenizer.chat_template",
                Value::String(chat_template(family)),
            ),
        ];
        let shape = shape.map(|(key, value)| (format!("{architecture}.{key}"), value));
        let metadata = general
            .into_iter()
            .map(|(key, value)| (key.to_owned(), value))
            .chain(shape)
            .collect();
        let mut model = Self {
            metadata,
            tensors: Vec::new(),
            rng: ChaCha8Rng::seed_from_u64(7),
        };
        model.random("output_norm.weight", &[hidden], 1.0, 0.0);
        for layer in 0..2 {
            model.layer(layer, hybrid, hidden, 0.3 * strength);
        }
        model
    }

    fn layer(&mut self, layer: usize, hybrid: bool, hidden: usize, spread: f32) {
        let mut matrices = vec![
            ("ffn_gate", hidden, hidden),
            ("ffn_up", hidden, hidden),
            ("ffn_down", hidden, hidden),
        ];
        let mut norms = vec![
            ("attn_norm", hidden),
            (
                if hybrid {
                    "post_attention_norm"
                } else {
                    "ffn_norm"
                },
                hidden,
            ),
        ];
        if hybrid && layer == 0 {
            matrices.extend([
                ("attn_qkv", 3 * HEAD, hidden),
                ("attn_gate", HEAD, hidden),
                ("ssm_out", hidden, HEAD),
            ]);
            matrices.extend([
                ("ssm_alpha", 1, hidden),
                ("ssm_beta", 1, hidden),
                ("ssm_conv1d", 3 * HEAD, 4),
            ]);
            norms.push(("ssm_norm", HEAD));
            self.random("blk.0.ssm_dt.bias", &[1], -2.0, 0.0);
            self.random("blk.0.ssm_a", &[1], -0.1, 0.0);
        } else {
            // Qwen3.5's query projection also gives a gate.
            let queries = if hybrid { 2 * HEAD } else { HEAD };
            matrices.extend([
                ("attn_q", queries, hidden),
                ("attn_k", HEAD, hidden),
                ("attn_v", HEAD, hidden),
                ("attn_output", hidden, HEAD),
            ]);
            norms.extend([("attn_q_norm", HEAD), ("attn_k_norm", HEAD)]);
        }
        for (name, rows, columns) in matrices {
            self.random(
                &format!("blk.{layer}.{name}.weight"),
                &[rows, columns],
                0.0,
                spread,
            );
        }
        for (name, length) in norms {
            self.random(&format!("blk.{layer}.{name}.weight"), &[length], 1.0, 0.1);
        }
    }

    fn random(&mut self, name: &str, shape: &[usize], mean: f32, spread: f32) {
        let values = (0..shape.iter().product())
            .map(|_: usize| mean + spread * self.rng.random_range(-1.0..1.0))
            .collect();
        self.add(name, shape, values);
    }

    fn add(&mut self, name: &str, shape: &[usize], values: Vec<f32>) {
        let tensor = Tensor::from_vec(values, shape, &Device::Cpu).unwrap();
        self.tensors.push((
            name.to_owned(),
            QTensor::quantize(&tensor, GgmlDType::F32).unwrap(),
        ));
    }

    fn write(&self, path: &Path) {
        let metadata: Vec<_> = self
            .metadata
            .iter()
            .map(|(key, value)| (key.as_str(), value))
            .collect();
        let tensors: Vec<_> = self
            .tensors
            .iter()
            .map(|(name, tensor)| (name.as_str(), tensor))
            .collect();
        let mut bytes = std::io::Cursor::new(Vec::new());
        gguf_file::write(&mut bytes, &metadata, &tensors).unwrap();
        std::fs::write(path, bytes.into_inner()).unwrap();
    }
}
