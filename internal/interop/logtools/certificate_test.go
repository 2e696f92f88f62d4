//go:build interop

package logtools

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"time"
)

// writeCertificate makes a self-signed certificate, which is thus its own authority.
func (r *rig) writeCertificate(name string) (certPath, keyPath string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(r.t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(r.t, err)
	encodedKey, err := x509.MarshalPKCS8PrivateKey(key)
	must(r.t, err)
	return r.writePEM(name+".pem", "CERTIFICATE", cert), r.writePEM(name+".key", "PRIVATE KEY", encodedKey)
}

func (r *rig) writePEM(name, kind string, content []byte) (path string) {
	return r.writeFile(name, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content})))
}
