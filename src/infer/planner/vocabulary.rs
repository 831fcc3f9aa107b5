//! Between text and tokens.

use anyhow::Result;
use llama_cpp_2::model::LlamaModel;
use llama_cpp_2::token_type::LlamaTokenAttr;
use llama_cpp_2::vocab::LlamaVocab;

use super::Token;
use super::remote::Remote;

/// With the server that cuts text into tokens, if the planner is on one.
pub struct Vocabulary<'a>(LlamaVocab<'a>, Option<&'a Remote>);

impl<'a> Vocabulary<'a> {
    pub(super) fn of(model: &'a LlamaModel, remote: Option<&'a Remote>) -> Self {
        Self(model.vocab(), remote)
    }

    /// The spelling of a special token becomes that token, so defuse outside text first.
    pub fn encode(&self, text: &str) -> Result<Vec<Token>> {
        match self.1 {
            Some(remote) => remote.encode(text),
            None => Ok(self.0.tokenize(text.as_bytes(), false, true)),
        }
    }

    /// A token's bytes, which may hold part of a character.
    pub fn piece(&self, token: Token) -> Vec<u8> {
        self.0.token_to_piece(token, true, None)
    }

    pub fn decode(&self, tokens: &[Token]) -> String {
        let bytes: Vec<u8> = tokens.iter().flat_map(|token| self.piece(*token)).collect();
        String::from_utf8_lossy_owned(bytes)
    }

    pub fn tokens(&self) -> impl Iterator<Item = Token> + use<> {
        (0..self.0.n_tokens()).map(Token)
    }

    /// Whether a token is markup or padding rather than text: `<|im_end|>`, `<tool_call>`, `<think>`.
    pub fn is_special(&self, token: Token) -> bool {
        let attributes = self.0.attr(token);
        let blank = || self.piece(token).iter().all(u8::is_ascii_whitespace);
        attributes
            .intersects(LlamaTokenAttr::Control | LlamaTokenAttr::Unknown | LlamaTokenAttr::Unused)
            || attributes.contains(LlamaTokenAttr::UserDefined) && !blank()
    }

    pub fn ends_reply(&self, token: Token) -> bool {
        self.0.is_eog(token)
    }

    /// The spelling of the token that opens a text, and whether the model expects it.
    pub(super) fn bos(&self) -> (String, bool) {
        (self.spell(self.0.bos()), self.0.should_add_bos())
    }

    pub(super) fn eos(&self) -> String {
        self.spell(self.0.eos())
    }

    /// A vocabulary without such a token gives its id as -1.
    fn spell(&self, token: Token) -> String {
        if token.0 < 0 {
            String::new()
        } else {
            self.decode(&[token])
        }
    }
}
