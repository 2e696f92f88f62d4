// Package pemfile loads the files that a tls block names.
package pemfile

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"regexp"
)

// Certificate loads a chain and its key, which is in certFile too if keyFile is empty.
func Certificate(certFile, keyFile string) (tls.Certificate, error) {
	certificate, err := loadPair(certFile, cmp.Or(keyFile, certFile))
	if err != nil {
		err = fmt.Errorf("load the certificate and its key: %w", err)
	}
	return certificate, err
}

func loadPair(certFile, keyFile string) (none tls.Certificate, _ error) {
	chain, err := read(certFile)
	if err != nil {
		return none, err
	}
	key, err := read(keyFile)
	switch {
	case err != nil:
		return none, err
	case !bytes.Contains(chain, []byte("-----BEGIN ")):
		return none, fmt.Errorf("%s is not PEM; convert DER with openssl x509, and PKCS12 with openssl pkcs12 -nodes", certFile)
	case encryptedKey.Match(key):
		return none, fmt.Errorf("the key in %s is encrypted; decrypt it with openssl pkey", keyFile)
	case keyFile == certFile && !bytes.Contains(key, []byte("PRIVATE KEY-----")):
		return none, fmt.Errorf("%s holds no key; name its file in key_file", certFile)
	}
	return tls.X509KeyPair(chain, key)
}

var encryptedKey = regexp.MustCompile(`BEGIN ENCRYPTED PRIVATE KEY|Proc-Type: 4,ENCRYPTED`)

// read drops byte-order marks, also those of joined files: each would hide the block after it.
func read(file string) ([]byte, error) {
	text, err := os.ReadFile(file)
	return bytes.ReplaceAll(text, []byte("\ufeff"), nil), err
}

// Authorities loads a pool, and returns nil if file is empty.
func Authorities(file string) (*x509.CertPool, error) {
	if file == "" {
		return nil, nil
	}
	text, err := read(file)
	if err != nil {
		return nil, fmt.Errorf("load the authorities: %w", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no PEM certificate", file)
	}
	return pool, nil
}
