import { CST, Lexer } from 'yaml';
import { MAX_YAML_DOCUMENT_BYTES, MAX_YAML_TOKENS, mebibytes } from './limits.js';

/** The limit that keeps a YAML document from being parsed whole, in words, if there is one. */
export function exceededLimit(text: string): string | undefined {
  if (text.length > MAX_YAML_DOCUMENT_BYTES) return mebibytes(MAX_YAML_DOCUMENT_BYTES);
  return hasTooManyTokens(text) ? `${MAX_YAML_TOKENS} tokens` : undefined;
}

/** The lexer alone keeps nothing, and takes a fraction of the parser's time. */
function hasTooManyTokens(text: string): boolean {
  if (text.length <= MAX_YAML_TOKENS) return false;
  let tokens = 0;
  for (const lexeme of new Lexer().lex(text))
    if (lexeme !== CST.SCALAR && ++tokens > MAX_YAML_TOKENS) return true;
  return false;
}
