package keystore

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"strings"

	"github.com/youmark/pkcs8"

	"github.com/millrace/millrace/agent/internal/lazy"
)

// pemBlock needs no line ends, unlike encoding/pem: a block in a properties file has lost them.
var pemBlock = lazy.Regexp(`(?s)-----BEGIN ([A-Z0-9 ]+)-----(.*?)-----END`)

func isPEM(data []byte) bool { return bytes.Contains(data, []byte("-----BEGIN ")) }

func decodeBody(body []byte) ([]byte, error) {
	der, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(string(body)), ""))
	if err != nil {
		return nil, errors.New("a PEM block is not base64")
	}
	return der, nil
}

func pemCertificates(data []byte) ([]*x509.Certificate, error) {
	blocks := pemBlock().FindAllSubmatch(data, -1)
	if len(blocks) != bytes.Count(data, []byte("-----BEGIN ")) {
		return nil, errors.New("a PEM block has no end; in a properties file, end each of its lines but the last with a backslash")
	}
	var joined []byte
	for _, block := range blocks {
		if string(block[1]) != "CERTIFICATE" {
			continue
		}
		der, err := decodeBody(block[2])
		if err != nil {
			return nil, err
		}
		joined = append(joined, der...)
	}
	return x509.ParseCertificates(joined)
}

// pemKey returns the first private key, or nil.
func pemKey(data []byte, password string) (any, error) {
	for _, block := range pemBlock().FindAllSubmatch(data, -1) {
		kind, isKey := strings.CutSuffix(string(block[1]), "PRIVATE KEY")
		if !isKey {
			continue
		}
		if bytes.Contains(block[2], []byte("Proc-Type:")) {
			return nil, errors.New("the key has OpenSSL's old encryption; convert it with: openssl pkcs8 -topk8")
		}
		der, err := decodeBody(block[2])
		if err != nil {
			return nil, err
		}
		switch kind {
		case "RSA ":
			return x509.ParsePKCS1PrivateKey(der)
		case "EC ":
			return x509.ParseECPrivateKey(der)
		case "ENCRYPTED ":
			key, err := pkcs8.ParsePKCS8PrivateKey(der, []byte(password))
			if err != nil {
				return nil, ErrKeyPassword
			}
			return key, nil
		default:
			return x509.ParsePKCS8PrivateKey(der)
		}
	}
	return nil, nil
}
