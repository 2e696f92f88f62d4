package records

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/batchtest"
)

var anything = Rules{MaxBytes: math.MaxInt32, NowMs: 1000, MaxBeforeMs: math.MaxInt64, MaxAfterMs: math.MaxInt64}

type compressor struct {
	codec    Codec
	compress func([]byte) []byte
}

func streamed(newWriter func(io.Writer) io.WriteCloser) func([]byte) []byte {
	return func(plain []byte) []byte {
		var out bytes.Buffer
		w := newWriter(&out)
		if _, err := w.Write(plain); errors.Join(err, w.Close()) != nil {
			panic("cannot compress to memory")
		}
		return out.Bytes()
	}
}

var compressors = map[string]compressor{
	"none":   {Uncompressed, bytes.Clone},
	"gzip":   {Gzip, streamed(func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) })},
	"snappy": {Snappy, func(plain []byte) []byte { return snappy.Encode(nil, plain) }},
	"xerial": {Snappy, func(plain []byte) []byte { return xerial.Encode(nil, plain) }},
	"lz4":    {LZ4, streamed(func(w io.Writer) io.WriteCloser { return lz4.NewWriter(w) })},
	"zstd": {Zstd, streamed(func(w io.Writer) io.WriteCloser {
		encoder, _ := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1))
		return encoder
	})},
}

func (c compressor) apply(b batchtest.Batch) batchtest.Batch {
	b.Attributes, b.Records = int16(c.codec), c.compress(b.Records)
	return b
}

func lines(count int) batchtest.Batch {
	return batchtest.New(1000, slices.Repeat([]string{strings.Repeat("a log line", 20)}, count)...)
}

func TestEachCodecIsCheckedAndLeftAsItCame(t *testing.T) {
	in := NewInspector()
	for name, c := range compressors {
		sent := c.apply(lines(1000))
		cut := sent
		cut.Records = cut.Records[:len(cut.Records)/2]
		if _, err := in.Admit(cut.Bytes(), anything); !errors.Is(err, kerr.InvalidRecord) {
			t.Errorf("%s, cut in half: %v", name, err)
		}
		stored, err := in.Admit(sent.Bytes(), anything)
		if err != nil || !bytes.Equal(stored, sent.Bytes()) {
			t.Fatalf("%s: changed, or refused: %v", name, err)
		}
		if offset, timestamp, err := in.FirstAtOrAfter(stored, 0, 1700); offset != 700 || timestamp != 1700 || err != nil {
			t.Errorf("%s: found offset %d at %d, %v", name, offset, timestamp, err)
		}
	}
}

func TestABatchIsAdmittedWhateverBufferItOutgrows(t *testing.T) {
	const lineBytes = 210
	for name, c := range compressors {
		in := NewInspector()
		for _, size := range []int{firstPlainBytes, 1 << 20, usualPlainBytes - 100_000, usualPlainBytes + 500_000} {
			if _, err := in.Admit(c.apply(lines(size/lineBytes)).Bytes(), anything); err != nil {
				t.Errorf("%s, %d bytes: %v", name, size, err)
			}
		}
	}
}

func TestACompressionBombIsRefused(t *testing.T) {
	in, megabyte := NewInspector(), make([]byte, 1<<20)
	for name, records := range map[string][]byte{
		"gzip":   bytes.Repeat(compressors["gzip"].compress(megabyte), 1000),
		"zstd":   bytes.Repeat(compressors["zstd"].compress(megabyte), 1000),
		"lz4":    compressors["lz4"].compress(make([]byte, MaxDecompressedBytes+1)),
		"snappy": binary.AppendUvarint(nil, 1<<30),
	} {
		bomb := lines(1)
		bomb.Attributes, bomb.Records = int16(compressors[name].codec), records
		if _, err := in.Admit(bomb.Bytes(), anything); !errors.Is(err, kerr.MessageTooLarge) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestSnappyThatOnlyGoCanReadIsRefused(t *testing.T) {
	extended := compressor{Snappy, func(plain []byte) []byte { return s2.EncodeBetter(nil, plain) }}
	if _, err := NewInspector().Admit(extended.apply(lines(100)).Bytes(), anything); !errors.Is(err, kerr.InvalidRecord) {
		t.Fatal(err)
	}
}

func TestTimestampsMustBeWithinTheTopicsBounds(t *testing.T) {
	rules := anything
	rules.MaxBeforeMs, rules.MaxAfterMs = 10, 20
	for timestamp, allowed := range map[int64]bool{989: false, 990: true, 1020: true, 1021: false, NoTimestamp: true} {
		if _, err := NewInspector().Admit(batchtest.New(timestamp, "a").Bytes(), rules); (err == nil) != allowed {
			t.Errorf("timestamp %d: %v", timestamp, err)
		}
	}
}

// FuzzAdmit checks that a consumer can read whatever is admitted.
func FuzzAdmit(f *testing.F) {
	for _, c := range compressors {
		f.Add(uint8(c.codec), int32(3), c.apply(lines(3)).Records)
	}
	in, decompressor := NewInspector(), kgo.DefaultDecompressor()
	f.Fuzz(func(t *testing.T, codec uint8, count int32, records []byte) {
		b := lines(1)
		b.Attributes, b.NumRecords, b.LastOffsetDelta, b.Records = int16(codec), count, count-1, records
		stored, err := in.Admit(b.Bytes(), anything)
		if err != nil {
			return
		}
		read, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &kmsg.FetchResponseTopicPartition{RecordBatches: stored}, decompressor, nil)
		if read.Err != nil || len(read.Records) != int(count) {
			t.Fatalf("a consumer reads %d of %d records: %v", len(read.Records), count, read.Err)
		}
	})
}

func BenchmarkAdmit(b *testing.B) {
	in, plain := NewInspector(), lines(2500)
	for name, c := range compressors {
		b.Run(name, func(b *testing.B) {
			data := c.apply(plain).Bytes()
			b.SetBytes(int64(len(plain.Records)))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := in.Admit(data, anything); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
