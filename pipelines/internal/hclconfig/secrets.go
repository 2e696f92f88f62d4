package hclconfig

import (
	"regexp"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

var (
	// secretName covers locals and keys too, and whole sasl blocks, where a misspelt name still has a password after it.
	secretName = regexp.MustCompile(`(?i)passw|secret|token|jaas|authorization|^users$|^sasl$`)
	// secretText is an address with a user in it, or a key.
	secretText = regexp.MustCompile(`://[^/]*@|:[^/ ]+@|PRIVATE KEY-----`)
)

// secrets are the parts of a file that no problem may quote. They are found in its tokens, since it may not parse.
type secrets struct {
	spans []hcl.Range
	bare  []hclsyntax.Token // words within those that may be a password without its quotes
}

func findSecrets(source []byte) (s secrets) {
	tokens, _ := hclsyntax.LexConfig(source, "", hcl.InitialPos)
	for i := 0; i < len(tokens); i++ {
		if !beginsSecret(tokens[i:]) {
			continue
		}
		span := tokens[i : i+expressionLength(tokens[i:])]
		s.spans = append(s.spans, hcl.RangeBetween(span[0].Range, span[len(span)-1].Range))
		for j := 1; j < len(span); j++ {
			if isBare(tokens[i+j-1:]) {
				s.bare = append(s.bare, span[j])
			}
		}
		i += len(span) - 1
	}
	return s
}

// beginsSecret may look ahead, since the last token is the end of the file.
func beginsSecret(tokens hclsyntax.Tokens) bool {
	switch first := tokens[0]; first.Type {
	case hclsyntax.TokenIdent:
		return secretName.Match(first.Bytes)
	case hclsyntax.TokenQuotedLit:
		isKey := len(tokens) > 2 && (tokens[2].Type == hclsyntax.TokenEqual || tokens[2].Type == hclsyntax.TokenColon)
		return isKey && secretName.Match(first.Bytes) || secretText.Match(first.Bytes)
	default:
		return false
	}
}

// expressionLength counts the tokens up to a line end outside brackets.
func expressionLength(tokens hclsyntax.Tokens) int {
	depth := 0
	for i, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen, hclsyntax.TokenOHeredoc:
			depth++
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenCHeredoc:
			depth--
		case hclsyntax.TokenNewline, hclsyntax.TokenComment:
			if depth <= 0 && token.Range.End.Line > token.Range.Start.Line {
				return i
			}
		}
	}
	return len(tokens)
}

// isBare looks at the second token: a word that is no name of a setting, a function or a local.
func isBare(tokens hclsyntax.Tokens) bool {
	return tokens[1].Type == hclsyntax.TokenIdent && tokens[0].Type != hclsyntax.TokenDot && string(tokens[1].Bytes) != "local" &&
		tokens[2].Type != hclsyntax.TokenEqual && tokens[2].Type != hclsyntax.TokenOParen && tokens[2].Type != hclsyntax.TokenOBrace
}

func (s secrets) onLine(line int) bool {
	return slices.ContainsFunc(s.spans, func(span hcl.Range) bool { return span.Start.Line <= line && line <= span.End.Line })
}

// hideIn removes from a message the bare words of the place that it is about.
func (s secrets) hideIn(message string, at hcl.Range) string {
	for _, word := range s.bare {
		if at.ContainsOffset(word.Range.Start.Byte) {
			whole := regexp.MustCompile(`(^|[\s".{])` + regexp.QuoteMeta(string(word.Bytes)) + `($|[\s".,;}])`)
			message = whole.ReplaceAllString(message, "${1}[hidden]${2}")
		}
	}
	return message
}
