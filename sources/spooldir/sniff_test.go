package spooldir

import (
	"archive/tar"
	"archive/zip"
	"errors"
	"os"
	"strings"
	"testing"
)

func TestGzipIsUnpackedWhateverItsName(t *testing.T) {
	t.Parallel()
	s := newSpool(t)
	s.put("a.gz.1", gzipped("1\n"))
	s.put("b.log", gzipped("2\n"))
	s.put("text.zip", "PK and BZh9 begin this line\n")
	s.once().want("1", "2", "PK and BZh9 begin this line")
}

func TestOtherArchivesAreNamedAndLeftInPlace(t *testing.T) {
	t.Parallel()
	var tarred, zipped strings.Builder
	s := newSpool(t)
	s.put("a.log", "a line\n")
	tw, zw := tar.NewWriter(&tarred), zip.NewWriter(&zipped)
	s.must(errors.Join(tw.AddFS(os.DirFS(string(s.Dir))), tw.Close(), zw.AddFS(os.DirFS(string(s.Dir))), zw.Close()))
	for format, content := range map[string]string{
		"tar": tarred.String(), "gzip-compressed tar": gzipped(tarred.String()), "zip": zipped.String(),
		"gzip-compressed gzip": gzipped(gzipped("a\n")), "bzip2": "BZh91AY&SY\n\n", "xz": "\xFD7zXZ\x00\n", "zstd": "\x28\xB5\x2F\xFD\n",
	} {
		s := newSpool(t)
		s.WhenDone = deleteWhenDone
		s.write("packed", content)
		s.put("good.log", "good\n")
		r := s.prepare(true)
		if err := r.toEnd(); err == nil || !strings.Contains(err.Error(), "packed: it is in "+format+" format") {
			t.Errorf("%s gave %v", format, err)
		}
		r.want("good")
		s.wantNames("packed")
	}
}
