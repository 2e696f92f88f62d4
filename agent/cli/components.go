package cli

import (
	"github.com/millrace/millrace/channels/memory"
	"github.com/millrace/millrace/channels/wal"
	"github.com/millrace/millrace/interceptors/extract"
	"github.com/millrace/millrace/interceptors/filter"
	"github.com/millrace/millrace/interceptors/headers"
	"github.com/millrace/millrace/interceptors/json"
	"github.com/millrace/millrace/interceptors/replace"
	"github.com/millrace/millrace/interceptors/timestamp"
	"github.com/millrace/millrace/pipelines"
	"github.com/millrace/millrace/pipelines/component"
	"github.com/millrace/millrace/sinks/file"
	httpsink "github.com/millrace/millrace/sinks/http"
	"github.com/millrace/millrace/sinks/kafka"
	"github.com/millrace/millrace/sinks/stdout"
	"github.com/millrace/millrace/sources/exec"
	httpsource "github.com/millrace/millrace/sources/http"
	kafkasource "github.com/millrace/millrace/sources/kafka"
	"github.com/millrace/millrace/sources/socket"
	"github.com/millrace/millrace/sources/spooldir"
	"github.com/millrace/millrace/sources/syslog"
	"github.com/millrace/millrace/sources/tail"
)

// Components lists all that the stock agent's pipeline files may name.
func Components() pipelines.Components {
	return pipelines.Components{
		Sources: []component.Type[component.Source]{
			exec.Type(), httpsource.Type(), kafkasource.Type(), socket.Type(), spooldir.Type(), syslog.Type(), tail.Type(),
		},
		Channels: []component.Type[component.Channel]{memory.Type(), wal.Type()},
		Sinks:    []component.Type[component.Sink]{file.Type(), httpsink.Type(), kafka.Type(), stdout.Type()},
		Interceptors: []component.Type[component.Interceptor]{
			extract.Type(), filter.Type(), headers.Type(), json.Type(), replace.Type(), timestamp.Type(),
		},
		Broker:  newBrokerSettings,
		Monitor: newMonitorSettings,
	}
}
