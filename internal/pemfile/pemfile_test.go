package pemfile_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace/millrace/internal/componenttest"
	"github.com/millrace/millrace/internal/pemfile"
)

// saved writes a certificate and its key, with a change.
func saved(t *testing.T, from, to string) string {
	t.Helper()
	identity, _ := componenttest.Identity(t)
	text, err := os.ReadFile(string(identity))
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "changed.pem")
	if err := os.WriteFile(path, []byte(strings.ReplaceAll(string(text), from, to)), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestByteOrderMarksHideNoBlock(t *testing.T) {
	path := saved(t, "-----BEGIN", "\ufeff-----BEGIN")
	if _, err := pemfile.Certificate(path, ""); err != nil {
		t.Error(err)
	}
	if _, err := pemfile.Authorities(path); err != nil {
		t.Error(err)
	}
}

func TestUnusableFilesNameTheCause(t *testing.T) {
	for want, path := range map[string]string{
		"is encrypted": saved(t, "PRIVATE KEY", "ENCRYPTED PRIVATE KEY"),
		"holds no key": saved(t, "PRIVATE KEY", "CERTIFICATE"),
		"is not PEM":   saved(t, "-----", ""),
	} {
		if _, err := pemfile.Certificate(path, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
