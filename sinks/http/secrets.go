package http

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// Shorter words are taken for no secret, since hiding them would garble every message.
const (
	minSecretBytes     = 4
	minPathSecretBytes = 12
)

// newRedactor hides what a server may echo of a request: all words of its credentials, query and
// headers, and the long ones of its path, where webhooks keep their tokens.
func newRedactor(to *url.URL, header http.Header) *strings.Replacer {
	var words []string
	if to.User != nil {
		password, _ := to.User.Password()
		words = append(words, to.User.Username(), password, base64.StdEncoding.EncodeToString([]byte(to.User.Username()+":"+password)))
	}
	words = append(words, strings.Split(to.RawQuery, "&")...)
	for _, values := range to.Query() {
		words = append(words, values...)
	}
	for name, values := range header {
		if !slices.Contains([]string{"Content-Type", "Content-Encoding", "User-Agent", "Host"}, name) {
			words = append(words, strings.Fields(values[0])...)
		}
	}
	for word := range strings.SplitSeq(to.Path+"/"+to.EscapedPath(), "/") {
		if len(word) >= minPathSecretBytes {
			words = append(words, word)
		}
	}
	slices.SortFunc(words, func(a, b string) int { return len(b) - len(a) }) // the first that matches wins
	var pairs []string
	for _, word := range words {
		if len(word) >= minSecretBytes {
			pairs = append(pairs, word, "[hidden]")
		}
	}
	return strings.NewReplacer(pairs...)
}
