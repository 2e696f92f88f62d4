package login

import (
	"crypto/x509"
	"encoding/hex"
	"testing"
)

// The names are what X500Principal.getName of Java 17 makes of these bytes.
func TestASubjectIsWrittenAsJavaDoes(t *testing.T) {
	for encoded, want := range map[string]string{
		"304e31173015060a0992268993f22c64011916076578616d706c6531143012060a0992268993f22c6401191604636f7270310e300c060355040b1305486f737473310d300b0603550403130477656231":       `CN=web1,OU=Hosts,DC=corp,DC=example`,
		"3025310d300b06035504031304776562313114301206092a864886f70d01090116056140622e63":                                                                                         `1.2.840.113549.1.9.1=#16056140622e63,CN=web1`,
		"3051310b3009060355040613024445310a30080603550408130179310a30080603550407130178310d300b060355040913044d61696e310e300c060355041113053130313135310b3009060355040513023432": `2.5.4.5=#13023432,2.5.4.17=#13053130313135,STREET=Main,L=x,ST=y,C=DE`,
		"3030310d300b060355040a130453686f70311f300b06035504031304776562313010060a0992268993f22c64010113027731":                                                                   `CN=web1+UID=w1,O=Shop`,
		"301c311a301806035504030c11613d6223633b642b6522665c673c683e2c":                                                                                                           `CN=a\=b\#c\;d\+e\"f\\g\<h\>\,`,
		"30123110300e0603550403130720206120622020": `CN=\ \ a b\ \ `,
		"3011310f300d06035504030c06e8bf90e7bbb4":   `CN=运维`,
		"300e310c300a06035504030c03610062":         `CN=a\00b`,
		"300c310a30080603550403020105":             `CN=#020105`,
	} {
		raw, _ := hex.DecodeString(encoded)
		if got := Subject(&x509.Certificate{RawSubject: raw}); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
