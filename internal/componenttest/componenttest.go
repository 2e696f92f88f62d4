// Package componenttest opens components for tests, from the HCL that a user would write.
package componenttest

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/millrace/millrace/pipelines"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/pipelines/event"
)

// Env returns an environment with a new state folder, that logs to the test.
func Env(t testing.TB) component.Env {
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	return component.Env{Name: "test", StateDir: t.TempDir(), Log: log, Status: component.NewStatus(log)}
}

// Source returns the checked settings of a source block with this body, which names no channels.
func Source(t testing.TB, source component.Type[component.Source], body string) component.Opener[component.Source] {
	t.Helper()
	settings := source.Settings()
	load(t, settings, &blank[component.Channel]{}, &blank[component.Sink]{}, body, "", "")
	return settings
}

// Channel returns the checked settings of a channel block with this body.
func Channel(t testing.TB, channel component.Type[component.Channel], body string) component.Opener[component.Channel] {
	t.Helper()
	settings := channel.Settings()
	load(t, nil, settings, &blank[component.Sink]{}, "", body, "")
	return settings
}

// Sink returns the checked settings of a sink block with this body, which names no channel.
func Sink(t testing.TB, sink component.Type[component.Sink], body string) component.Opener[component.Sink] {
	t.Helper()
	settings := sink.Settings()
	load(t, nil, &blank[component.Channel]{}, settings, "", "", body)
	return settings
}

func load(t testing.TB, source component.Opener[component.Source], channel component.Opener[component.Channel], sink component.Opener[component.Sink], sourceBody, channelBody, sinkBody string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "pipeline.hcl")
	text := fmt.Sprintf("channel \"t\" \"c\" {\n%s\n}\nsink \"t\" \"s\" {\nchannel = channel.c\n%s\n}\n", channelBody, sinkBody)
	if source != nil {
		text += fmt.Sprintf("source \"t\" \"in\" {\nchannels = [channel.c]\n%s\n}\n", sourceBody)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	pipeline, report := pipelines.Load([]string{path}, pipelines.Components{Sources: typeOf(source), Channels: typeOf(channel), Sinks: typeOf(sink)})
	if pipeline == nil {
		t.Fatal(report)
	}
}

func typeOf[C any](settings component.Opener[C]) []component.Type[C] {
	return []component.Type[C]{{Name: "t", Settings: func() component.Opener[C] { return settings }}}
}

// blank stands in for the block that is not under test. It is never opened.
type blank[C any] struct{ component.Opener[C] }

func (blank[C]) Check(component.Checker) {}

func (blank[C]) DropsRepeats() {}

// Batch returns a batch of lines from the start of a file named app.log.
func Batch(lines ...string) *event.Batch {
	b := event.New("app")
	b.SetHeader(event.Header{Name: "basename", Value: "app.log"})
	var at event.Range
	for _, line := range lines {
		at = event.Range{Begin: at.End, End: at.End + int64(len(line)) + 1}
		b.Append([]byte(line), time.Now(), at)
	}
	return b
}

// Context ends with the test, or so late that only a hang reaches it.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}
