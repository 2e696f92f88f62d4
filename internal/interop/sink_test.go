//go:build interop

package interop

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/apachekafka"
)

func TestSinkDeliversToApacheKafka(t *testing.T) {
	t.Parallel()
	addr := apacheKafka(t)
	files, want := gb18030Corpus(t)
	for _, channel := range []string{"wal", "memory"} {
		for _, codec := range codecs {
			for _, acks := range []string{`0`, `1`, `"all"`} {
				topic := fmt.Sprintf("%s-%s-acks-%s", channel, codec, strings.Trim(acks, `"`))
				t.Run(topic, func(t *testing.T) {
					p := pipelineTo(t, []string{addr}, topic, "acks = "+acks, fmt.Sprintf("compression = %q", codec))
					p.replace(`channel "wal"`, fmt.Sprintf("channel %q", channel))
					if acks == "0" { // a new topic's leader may not be ready, and could not say so
						agenttest.CreateTopic(t, addr, topic, 1, 1, nil)
					}
					p.spool(files...)
					p.runOnce()
					expectTopic(t, addr, topic, want)
					if stored := largestBatchCodec(t, addr, topic); stored != codec {
						t.Errorf("the stored batch has the codec %s", stored)
					}
				})
			}
		}
	}
}

func TestKeysLandWhereJavaPutsThem(t *testing.T) {
	t.Parallel()
	const partitions = 7
	addr := apacheKafka(t)
	var keys, keyedLines []string
	for i := range 500 { // of every length modulo 4, which murmur2 treats apart, and with high bytes
		key := fmt.Sprint(i, strings.Repeat("x", i%4), strings.Repeat("键", i%3))
		keys, keyedLines = append(keys, key), append(keyedLines, key+"\t"+key)
	}
	for _, topic := range []string{"keys-java", "keys-sink", "keys-produce"} {
		agenttest.CreateTopic(t, addr, topic, partitions, 1, nil)
	}
	java(t, apachekafka.ConsoleProducer, addr, joinLines(keyedLines), "--topic", "keys-java", "--property", "parse.key=true")
	agent(t, "produce", addr, joinLines(keyedLines), "--topic", "keys-produce", "--property", "parse.key=true")
	p := pipelineTo(t, []string{addr}, "keys-sink", "key = event.body")
	p.replace(`"GBK"`, `"UTF-8"`)
	p.spool(joinLines(keys))
	p.runOnce()

	want := agenttest.AwaitRecords(t, addr, "keys-java", len(keys))
	for _, topic := range []string{"keys-sink", "keys-produce"} {
		t.Run(topic, func(t *testing.T) {
			for partition, records := range agenttest.AwaitRecords(t, addr, topic, len(keys)) {
				expectLines(t, records.Values(), want[partition].Values())
			}
		})
	}
}

func TestOversizeBatchIsSplitAndOversizeRecordSetAside(t *testing.T) {
	t.Parallel()
	addr := apacheKafka(t)
	agenttest.CreateTopic(t, addr, "small", 1, 1, map[string]string{"max.message.bytes": "10000"})
	lines, oversize := numberedLines(0, 5000), strings.Repeat("x", 20000)
	p := pipelineTo(t, []string{addr}, "small")
	p.spool(joinLines(slices.Concat(lines[:2500], []string{oversize}, lines[2500:])))

	expectMatch(t, p.runOnce(), `split_batches=[1-9]`)
	expectTopic(t, addr, "small", lines)
	letters := agenttest.Output(t, "", "dead-letter", "list", "-f", p.file(), "--json")
	if len(splitLines(letters)) != 1 || !strings.Contains(letters, `"body":"`+oversize+`"`) {
		t.Errorf("want the over-size record as the one dead letter, got %.500s", letters)
	}
}
