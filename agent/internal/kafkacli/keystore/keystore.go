// Package keystore reads the three forms in which Kafka's clients keep certificates and keys: PEM, PKCS #12 and JKS.
// The content tells which it is. No error quotes any of it.
package keystore

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"
)

// A store, and a key within it, can each have a password.
var (
	ErrPassword    = errors.New("the store's password is wrong")
	ErrKeyPassword = errors.New("the key is encrypted in a way that is not supported")
)

var jksMagic = []byte{0xfe, 0xed, 0xfe, 0xed}

// Certificates returns those of a trust store.
func Certificates(data []byte, password string) (all []*x509.Certificate, err error) {
	switch {
	case bytes.HasPrefix(data, jksMagic):
		all, err = jksCertificates(data, password)
	case isPEM(data):
		all, err = pemCertificates(data)
	default:
		if all, err = pkcs12.DecodeTrustStore(data, password); err != nil {
			var failure error
			if _, all, failure = pkcs12Identity(data, password); failure != nil { // one store may serve as both
				return nil, explainPKCS12(err)
			}
			err = nil
		}
	}
	if err == nil && len(all) == 0 {
		err = errors.New("it holds no certificate")
	}
	return all, err
}

// Identity returns a key store's private key, and certificates in no certain order.
func Identity(data []byte, password, keyPassword string) (crypto.Signer, []*x509.Certificate, error) {
	var key any
	var chain []*x509.Certificate
	var err error
	switch {
	case bytes.HasPrefix(data, jksMagic):
		key, chain, err = jksIdentity(data, password, cmp.Or(keyPassword, password))
	case isPEM(data):
		if chain, err = pemCertificates(data); err == nil {
			key, err = pemKey(data, keyPassword)
		}
	default:
		key, chain, err = pkcs12Identity(data, password)
	}
	signer, ok := key.(crypto.Signer)
	if err == nil && !ok {
		err = errors.New("it holds no private key")
	}
	return signer, chain, err
}

func pkcs12Identity(data []byte, password string) (any, []*x509.Certificate, error) {
	key, first, others, err := pkcs12.DecodeChain(data, password)
	if err != nil {
		return nil, nil, explainPKCS12(err)
	}
	return key, append([]*x509.Certificate{first}, others...), nil
}

func explainPKCS12(err error) error {
	switch {
	case errors.Is(err, pkcs12.ErrIncorrectPassword):
		return ErrPassword
	case strings.Contains(err.Error(), "asn1:"): // the rest is a dump of the parser's state
		return errors.New("it is neither PEM, PKCS12 nor JKS")
	}
	return err
}

// loadJKS checks the store's integrity only with a password, as Java does.
func loadJKS(data []byte, password string) (jks.KeyStore, error) {
	store := jks.New(jks.WithOrderedAliases(), jks.WithCaseExactAliases())
	switch err := store.Load(bytes.NewReader(data), []byte(password)); {
	case err == nil:
	case !strings.Contains(err.Error(), "invalid digest"):
		return store, fmt.Errorf("the JKS store is damaged: %w", err)
	case password != "":
		return store, ErrPassword
	}
	return store, nil
}

func jksCertificates(data []byte, password string) ([]*x509.Certificate, error) {
	store, err := loadJKS(data, password)
	if err != nil {
		return nil, err
	}
	var all []jks.Certificate
	for _, alias := range store.Aliases() {
		if entry, err := store.GetTrustedCertificateEntry(alias); err == nil {
			all = append(all, entry.Certificate)
		} else if chain, _ := store.GetPrivateKeyEntryCertificateChain(alias); len(chain) > 0 {
			all = append(all, chain[0]) // Java trusts that one too
		}
	}
	return parseJKSChain(all)
}

func jksIdentity(data []byte, password, keyPassword string) (key any, chain []*x509.Certificate, err error) {
	store, err := loadJKS(data, password)
	if err != nil {
		return nil, nil, err
	}
	for _, alias := range store.Aliases() {
		if !store.IsPrivateKeyEntry(alias) {
			continue
		}
		if key != nil {
			return nil, nil, errors.New("it holds several private keys; give a store with only this client's")
		}
		entry, err := store.GetPrivateKeyEntry(alias, []byte(keyPassword))
		if err != nil {
			return nil, nil, ErrKeyPassword
		}
		if key, err = x509.ParsePKCS8PrivateKey(entry.PrivateKey); err != nil {
			return nil, nil, err
		}
		if chain, err = parseJKSChain(entry.CertificateChain); err != nil {
			return nil, nil, err
		}
	}
	return key, chain, nil
}

func parseJKSChain(chain []jks.Certificate) ([]*x509.Certificate, error) {
	var joined []byte
	for _, certificate := range chain {
		joined = append(joined, certificate.Content...)
	}
	return x509.ParseCertificates(joined)
}
