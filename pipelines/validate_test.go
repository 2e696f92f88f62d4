package pipelines_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace/millrace/channels/wal"
	"github.com/millrace/millrace/interceptors/extract"
	"github.com/millrace/millrace/interceptors/headers"
	"github.com/millrace/millrace/pipelines"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sinks/kafka"
	"github.com/millrace/millrace/sources/tail"
)

const extracting = `
source "tail" "in" {
  paths = ["*.log"]
  intercept "headers" { set = { id = uuid(), host = "a" } }
  intercept "extract" {
    from  = event.headers.%s
    regex = "(?P<first>.)"
  }
  route {
    when     = event.headers.first == "a"
    channels = [channel.c]
  }
  channels = [channel.c]
}
channel "wal" "c" {}
sink "kafka" "out" {
  channel        = channel.c
  brokers        = ["127.0.0.1:9092"]
  topic          = %s
  delivery       = "exactly_once"
  position_topic = "logs"
}
`

func TestChanceIsFollowedThroughFromAndATopicsFixedTextIsChecked(t *testing.T) {
	for _, test := range []struct{ from, topic, want string }{
		{"host", "event.headers.app", ""},
		{"host", `"${event.headers.app}.${event.headers.level}"`, ""},
		{"id", "event.headers.app", "depends on chance"},
		{"host", `"logs ${event.headers.app}"`, `"logs " is not a topic name`},
	} {
		path := filepath.Join(t.TempDir(), "p.hcl")
		if err := os.WriteFile(path, fmt.Appendf(nil, extracting, test.from, test.topic), 0o600); err != nil {
			t.Fatal(err)
		}
		_, report := pipelines.Load([]string{path}, pipelines.Components{
			Sources:      []component.Type[component.Source]{tail.Type()},
			Interceptors: []component.Type[component.Interceptor]{headers.Type(), extract.Type()},
			Channels:     []component.Type[component.Channel]{wal.Type()},
			Sinks:        []component.Type[component.Sink]{kafka.Type()},
		})
		if got := fmt.Sprint(report); !strings.Contains(got, test.want) || test.want == "" && got != "" {
			t.Errorf("%+v gave %q", test, got)
		}
	}
}
