package login

import (
	"crypto/x509"
	"encoding/asn1"
	"fmt"
	"slices"
	"strings"
)

// keywords are those of RFC 2253, by object identifier.
var keywords = map[string]string{
	"2.5.4.3": "CN", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.9": "STREET", "2.5.4.10": "O", "2.5.4.11": "OU",
	"0.9.2342.19200300.100.1.25": "DC", "0.9.2342.19200300.100.1.1": "UID",
}

var subjectEscaper = strings.NewReplacer(
	",", `\,`, "=", `\=`, "+", `\+`, "<", `\<`, ">", `\>`, "#", `\#`, ";", `\;`, `"`, `\"`, `\`, `\\`, "\x00", `\00`)

type attribute struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue
}

// attributeSET has that suffix for encoding/asn1.
type attributeSET []attribute

// Subject writes a certificate's subject as Java does, so that Kafka's ACLs name the same users here.
// crypto/x509 has other keywords, other escapes and an order of its own.
func Subject(c *x509.Certificate) string {
	var sets []attributeSET
	if _, err := asn1.Unmarshal(c.RawSubject, &sets); err != nil {
		return c.Subject.String()
	}
	var parts []string
	for _, set := range slices.Backward(sets) {
		var attributes []string
		for _, a := range set {
			attributes = append(attributes, a.text())
		}
		parts = append(parts, strings.Join(attributes, "+"))
	}
	return strings.Join(parts, ",")
}

func (a attribute) text() string {
	keyword, known := keywords[a.Type.String()]
	if !known {
		return fmt.Sprintf("%s=#%x", a.Type, a.Value.FullBytes)
	}
	var value string
	if _, err := asn1.Unmarshal(a.Value.FullBytes, &value); err != nil {
		return fmt.Sprintf("%s=#%x", keyword, a.Value.FullBytes)
	}
	value = subjectEscaper.Replace(value)
	rest := strings.TrimLeft(value, " ")
	middle := strings.TrimRight(rest, " ")
	return keyword + "=" + strings.Repeat(`\ `, len(value)-len(rest)) + middle + strings.Repeat(`\ `, len(rest)-len(middle))
}
