package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"regexp"

	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
)

var pseudonymType = component.Type[component.Interceptor]{
	Name:     "pseudonym",
	Settings: func() component.Opener[component.Interceptor] { return &pseudonym{Digits: 12} },
}

// pseudonym replaces each e-mail address by a keyed hash, so that one person's events can still be joined.
// Its fields are the block's attributes.
type pseudonym struct {
	Secret string `hcl:"secret,required"`
	Digits int    `hcl:"digits" min:"8" max:"64"`
}

var address = regexp.MustCompile(`[\w.+-]+@[\w-]+(\.[\w-]+)+`)

func (p *pseudonym) Check(c component.Checker) {
	if len(p.Secret) < 16 {
		c.Errorf("secret", "a secret of fewer than 16 bytes can be guessed")
	}
}

func (p *pseudonym) Open(component.Env) (component.Interceptor, error) { return p, nil }

func (p *pseudonym) Intercept(b *event.Batch, edits *event.Edits) {
	for i := range b.Len() {
		if body := b.Body(i); address.Match(body) {
			edits.SetBody(i, address.ReplaceAllFunc(body, p.hash))
			edits.SetHeader(i, "pseudonymised", []byte("true"))
		}
	}
}

func (p *pseudonym) hash(text []byte) []byte {
	mac := hmac.New(sha256.New, []byte(p.Secret))
	mac.Write(text)
	return hex.AppendEncode(nil, mac.Sum(nil))[:p.Digits]
}
