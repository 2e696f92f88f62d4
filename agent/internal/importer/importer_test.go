package importer_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/millrace/millrace/agent/cli"
	"github.com/millrace/millrace/agent/internal/importer"
	"github.com/millrace/millrace/agent/internal/importer/draft"
	"github.com/millrace/millrace/pipelines"
)

// password stands wherever the samples have a secret.
const password = "hunter2"

var variable = regexp.MustCompile(`env\("(\w+)"\)`)

type failer interface{ Fatalf(string, ...any) }

func samples(t *testing.T) map[string]string {
	all := map[string]string{}
	for _, glob := range []string{"testdata/*.conf", "testdata/*.properties"} {
		paths, _ := filepath.Glob(glob)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			all[path] = string(text)
		}
	}
	return all
}

func mustImport(t failer, text string) importer.Result {
	result, err := importer.Import(strings.NewReader(text), "", cli.Components())
	if err != nil {
		t.Fatalf("%v, for\n%s", err, text)
	}
	return result
}

// mustBeValid writes values in place of the variables.
func mustBeValid(t failer, dir string, result importer.Result) {
	text := variable.ReplaceAllStringFunc(string(result.HCL), func(call string) string {
		if strings.Contains(call, "PORT") {
			return `"9000"`
		}
		return map[bool]string{true: `"kafka1:9092"`, false: `"0123456789abcdef"`}[strings.Contains(call, "BROKERS")]
	})
	path := filepath.Join(dir, "pipeline.hcl")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatalf("%v", err)
	}
	if pipeline, report := pipelines.Load([]string{path}, cli.Components()); pipeline == nil {
		t.Fatalf("it has no problem, and is not valid:\n%s\n%s", report, text)
	}
}

// UPDATE_SCRIPTS=1 writes the expected files anew.
func TestSamplesGiveTheirPipelines(t *testing.T) {
	for path, text := range samples(t) {
		result := mustImport(t, text)
		if os.Getenv("UPDATE_SCRIPTS") != "" {
			_ = os.WriteFile(path+".hcl", result.HCL, 0o600) // the comparison tells
		}
		if want, _ := os.ReadFile(path + ".hcl"); string(result.HCL) != string(want) {
			t.Errorf("%s gave\n%s", path, result.HCL)
		}
		if refused := strings.Contains(path, "refused"); refused != (result.Problems() > 0) {
			t.Errorf("%s has %d problems", path, result.Problems())
		} else if !refused {
			mustBeValid(t, t.TempDir(), result)
		}
	}
}

func TestFilesAsPeopleSaveThemGiveTheSame(t *testing.T) {
	types := regexp.MustCompile(`(?m)\.type = \w+$`)
	for path, text := range samples(t) {
		want := strings.ToLower(string(mustImport(t, text).HCL))
		for name, variant := range map[string]string{
			"CRLF":             strings.ReplaceAll(text, "\n", "\r\n"),
			"byte-order mark":  "\ufeff" + text,
			"no final newline": strings.TrimSpace(text),
			"GBK comment":      text + "# \xd6\xd0\x81\x5c\n",
			"spaces":           regexp.MustCompile(`([^\\\n])\n`).ReplaceAllString(text, "$1 \t\n  "),
			"capitals":         types.ReplaceAllStringFunc(text, func(s string) string { return s[:8] + strings.ToUpper(s[8:]) }),
		} {
			if got := mustImport(t, variant).HCL; strings.ToLower(string(got)) != want {
				t.Errorf("%s, with %s, gave\n%s", path, name, got)
			}
		}
	}
}

func TestLinesOfTheirOwnKind(t *testing.T) {
	const (
		agent  = "a.sources=r\na.channels=c\na.sinks=k\na.channels.c.type=memory\na.sinks.k.type=logger\na.sinks.k.channel=c\na.sources.r.channels=c\n"
		exec   = agent + "a.sources.r.type=exec\na.sources.r.command="
		shell  = "\na.sources.r.shell=/bin/bash -c"
		spool  = agent + "a.sources.r.type=spooldir\na.sources.r.spoolDir=/in\n"
		kafka  = agent + "a.sources.r.type=org.apache.flume.source.kafka.KafkaSource\na.sources.r.kafka.bootstrap.servers=b:1\na.sources.r.topic=t\n"
		broker = "broker.id=1\n"

		taildir      = agent + "a.sources.r.type=TAILDIR\na.sources.r.filegroups=f\na.sources.r.filegroups.f="
		largeRecords = "\na.sinks.k.type=org.apache.flume.sink.kafka.KafkaSink\na.sinks.k.brokerList=b:1\na.sinks.k.kafka.producer.max.request.size=5242880"
	)
	for _, c := range []struct {
		text, want string
		problems   int
	}{
		{exec + "tail -F /a /b*", `paths = ["/a", "/b\\*"] start_at = "end"`, 0},
		{exec + "/usr/bin/tail -n +1 --follow=name --retry /a", `paths = ["/a"] channels`, 0},
		{exec + "tail -fn 0 /a", `paths = ["/a"] start_at = "end"`, 0},
		{exec + "tail -100f /a", `paths = ["/a"] start_at = "end"`, 0},
		{exec + "tail -n 5 /a", `command = ["tail", "-n", "5", "/a"]`, 0},
		{exec + "tail -n +5 -F /a", `command = ["tail"`, 0},
		{exec + "tail -F --pid=7 /a", `command = ["tail"`, 0},
		{exec + "tail -F /a | grep ${x}" + shell, `command = ["/bin/bash", "-c", "tail -F /a | grep $${x}"] restart = "never"`, 0},
		{exec + "tail -F /a/`date +%F`" + shell, `source "exec"`, 0},
		{spool + "a.sources.r.inputCharset=GBK\na.sources.r.deserializer.outputCharset=gbk", `dir = "/in" channels`, 0},
		{spool + "a.sources.r.deserializer.outputCharset=GBK", "line 10: deserializer.outputCharset = GBK: text is decoded only", 1},
		{spool + "a.sources.r.trackingPolicy=tracker_dir", `when_done = "keep"`, 0},
		{spool + "a.sources.r.spoolDir=/日志", `WARNING: line 10: spoolDir: the line is read as UTF-8`, 0},
		{spool + "a.sources.r.spoolDir=in", `now begins at the pipeline file's`, 0},
		{spool + "a.sources.r.spoolDir=/in # logs", `all of this is the path`, 0},
		{spool + "a.sources.r.fileHeader=yes", `Java reads this as false`, 0},
		{spool + "a.sources.r.spoolDir=${env:D:-/in}/x", `dir = "${env("D", "/in")}/x"`, 0},
		{spool + "a.sources.r.spoolDir=/${sys:d}", `${sys:…} has no counterpart`, 1},
		{spool + "a.sources.r.spoolDir=/${x}\nx=${x}${x}", `refer to each other`, 1},
		{spool + "a.sources.r.ignorePattern=${P}", `a pattern from the environment`, 1},
		{spool + "a.sources.r.selector.type=multiplexing\na.sources.r.selector.mapping.x=c", `keep = contains(["x"], event.headers["flume.selector.header"])`, 0},
		{strings.ReplaceAll(strings.ReplaceAll(spool, ".c.", ".1/中\"."), "=c\n", "=1/中\"\n"), `channel "memory" "channel_1_" {}`, 0},
		{spool + "a.sources.r.spoolDir=\"/in\"", `quotes are part of a value`, 0},
		{spool + "a.channels.c.dataDirs=/d", `WARNING: line 10: dataDirs = /d: only other types read this key`, 0},
		{kafka + "a.sources.r.kafka.auto.offset.reset=smallest\na.sources.r.kafka.auto.commit.enable=false", `start_at = "beginning"`, 0},
		{kafka + "a.sources.r.kafka.consumer.auto.offset.reset=none", `only these have a counterpart`, 1},
		{kafka + "a.sinks.k.type=org.apache.flume.sink.kafka.KafkaSink\na.sinks.k.brokerList=b:1", `back to the topic that they came from`, 0},
		{kafka + "a.sources.r.kafka.consumer.security.protocol=SASL_PLAINTEXT\na.sources.r.kafka.consumer.sasl.mechanism=PLAIN\n" +
			`a.sources.r.kafka.consumer.sasl.jaas.config=PlainLoginModule required username="u" password="${env:P:-x}";`, `password = env("P") }`, 0},
		{broker + "log.dirs=/d/k,/d/k-millrace", `listen = ":9092" }`, 0},
		{spool + `a.sources.r.ignorePattern=\d+`, `WARNING: line 10: ignorePattern: a single backslash is dropped`, 0},
		{spool + `a.sources.r.ignorePattern=.*\.\\d*`, `original. source "spooldir"`, 0},
		{spool + `a.sources.r.ignorePattern=\\.tmp$`, `it must match a whole name`, 0},
		{spool + "a.sources.r.includePattern=app*.log", `a * repeats the character before it`, 0},
		{spool + "a.sources.r.includePattern=*.log", `not a glob, and Flume refuses it too`, 1},
		{taildir + "/logs/*/a", `the folder is taken as it is written`, 0},
		{taildir + "/logs/a\na.sources.r.positionFile=~/p.json", `flume_position_file = "./~/p.json"`, 0},
		{taildir + "/logs/a\na.sources.r.filegroups.f.parentDir=/l", `Apache Flume has no such key`, 1},
		{taildir + "/logs/a" + largeRecords, `max_event_size = "5120KiB"`, 0},
		{exec + "cat /a" + largeRecords, `max_event_size = "5120KiB"`, 0},
		{spool + largeRecords, `on_decode_error = "dead_letter" channels`, 0},
		{exec + "tail -F /a | grep x", `set shell = /bin/sh -c source "exec"`, 0},
		{exec + "tail -F /logs/*.log", `no shell runs it`, 0},
		{broker + "default.replication.factor=3\nmin.insync.replicas=2\noffsets.topic.replication.factor=1", `config = { "offsets.topic.replication.factor" = 1 }`, 0},
		{broker + "controller.quorum.voters=1@a:1,2@b:1\ndefault.replication.factor=3\nmin.insync.replicas=2", `config = { "min.insync.replicas" = 2 }`, 0},
		{broker + "confluent.support.metrics.enable=false\nconfluent.license.topic.replication.factor=1", `it is Confluent's own`, 1},
		{broker + "log.dirs=/", `listen = ":9092" }`, 0},
		{broker + "log.dir=/d/k/.", `"log.dirs" = "/d/k-millrace"`, 0},
		{broker + "listeners=PLAINTEXT://[::1]:9092\nadvertised.listeners=PLAINTEXT://:19092", `listen = "[::1]:9092" advertise = "${hostname()}:19092"`, 0},
		{broker + "listeners=OUT://:9092", `sasl {}`, 2},
		{broker + "process.roles=controller", `every member is a broker`, 1},
		{broker + "process.roles=broker\ncontroller.quorum.voters=7@c:9093", `this one runs alone`, 0},
		{broker + "config.providers=file\nbroker.rack=${file:/a:b}", `no configuration providers`, 1},
	} {
		result := mustImport(t, c.text)
		got := strings.Join(strings.Fields(strings.ReplaceAll(string(result.HCL), "\n#   ", " ")), " ")
		if !strings.Contains(got, c.want) || result.Problems() != c.problems {
			t.Errorf("%s\ngave %d problems and\n%swant %d and %s", c.text, result.Problems(), result.HCL, c.problems, c.want)
		}
	}
}

func cites(result importer.Result, line int) bool {
	return slices.ContainsFunc(result.Remarks, func(r draft.Remark) bool { return r.Line == line }) &&
		strings.Contains(string(result.HCL), fmt.Sprintf("line %d: ", line))
}

// A key that is read and then forgotten would show here: no value of it changes the result.
func TestEveryKeyOfTheSamplesMatters(t *testing.T) {
	for path, text := range samples(t) {
		whole, lines := mustImport(t, text), strings.Split(text, "\n")
		d, _ := draft.Read(strings.NewReader(text))
		for _, e := range d.Entries() {
			if cites(whole, e.Line) {
				continue
			}
			changed := slices.Clone(lines)
			changed[e.Line-1] = e.Key + "=other" + strings.Repeat(`\`, strings.Count(lines[e.Line-1]+"\n", "\\\n"))
			if string(mustImport(t, strings.Join(changed, "\n")).HCL) == string(whole.HCL) {
				t.Errorf("%s:%d: %s is neither translated nor remarked on", path, e.Line, e.Key)
			}
		}
	}
}

func TestASourceThatWouldTakeTooManyBlocksIsRefused(t *testing.T) {
	var ports, names, types string
	for i := range 50 {
		ports, names = ports+fmt.Sprint(" ", 1000+i), names+fmt.Sprint(" i", i)
		types += fmt.Sprintf("a.sources.r.interceptors.i%d.type=static\n", i)
	}
	result := mustImport(t, "a.sources=r\na.sources.r.type=multiport_syslogtcp\na.sources.r.ports="+ports+"\na.sources.r.interceptors="+names+"\n"+types)
	if text := string(result.HCL); !strings.Contains(text, "would be more than 2000") || strings.Contains(text, `intercept "`) {
		t.Errorf("got\n%.2000s", text)
	}
}
