//go:build interop

package console

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/internal/agenttest"
)

func TestEveryPageShowsMarkupAsTextBehindAProxy(t *testing.T) {
	s := startSite(t)
	s.write("inbox/订单.txt", "\xb6\xa9\xb5\xa5 1001 \xd2\xd1\xd6\xa7\xb8\xb6\n\xff "+markup+"\n")
	agenttest.AwaitRecords(t, s.broker, "logs", 1)
	const line = `ERROR 支付超时 </div></td><iframe src="x"></iframe>` + markup
	s.write("logs/"+markup+".log", "INFO  用户登录 user=42\n"+line+"\n")
	agenttest.AwaitRecords(t, s.broker, "logs", 3)
	s.join("报表 " + markup)
	b := newBrowser(t, s.proxiedRoot(), password)

	b.open("")
	b.awaitText(".alert.bad", "维护中")
	b.awaitText(".alert.bad", "<img src=x onerror=window.injected=1>")
	b.awaitText(`[data-key="sink.collector"]`, "failing")
	b.awaitText(`[data-key="files"]`, markup+".log")
	b.expect(`[...document.querySelectorAll(".wires path")].every(wire => {
		const touches = (at) => {
			const {x, y} = wire.getPointAtLength(at).matrixTransform(wire.getScreenCTM());
			return [...document.querySelectorAll(".node")].map(n => n.getBoundingClientRect())
				.some(r => Math.abs(y - (r.top + r.bottom) / 2) < 2 && Math.min(Math.abs(x - r.left), Math.abs(x - r.right)) < 2);
		};
		return touches(0) && touches(wire.getTotalLength());
	}) && document.querySelectorAll(".wires path").length === 5`)
	b.inspect("pipeline")
	b.follow("app")
	b.awaitText("tbody", markup+".log")
	b.inspect("block")

	b.follow("Brokers")
	b.awaitText("tbody", "controller")
	b.inspect("brokers")
	b.follow("Topics")
	b.awaitText(`[data-key="logs"]`, "in sync")
	b.inspect("topics")
	b.follow("logs")
	b.awaitText(".own", "86400000")
	b.awaitText(`[data-key="groups"]`, markup)
	b.inspect("topic")

	b.follow("Browse messages")
	b.awaitText(".value", line)
	b.awaitText(".value", "订单 1001 已支付")
	b.awaitText(".key", markup+".log")
	b.awaitText(".headers li:not(.key)", markup+".log")
	b.inspect("messages")
	b.follow("2")
	b.awaitText(".value", line)
	b.inspect("message")

	b.follow("Groups")
	b.awaitText("tbody", "报表 "+markup)
	b.inspect("groups")
	b.follow("报表")
	b.awaitText(".tiles", "2 messages")
	b.awaitText(`[data-key="members"]`, "报表 "+markup)
	b.expect(fmt.Sprintf(`document.title === %q`, "报表 "+markup+" · Millrace"))
	b.await(`document.querySelector(".line").getBBox().width > 0`) // the agent has taken a sample of its own
	b.inspect("group")

	b.follow("Dead letters")
	b.awaitText("tbody", `\xff `+markup)
	b.inspect("dead-letters")
	b.follow(strings.TrimSpace(b.text("tbody a")))
	b.awaitText(".headers", "订单.txt")
	b.inspect("dead-letter")
	command := strings.Fields(b.text(".command"))
	if got := agenttest.Output(t, "", command[1:]...); !strings.HasSuffix(got, "send again: 1\n") {
		t.Errorf("%v printed %q", command, got)
	}
}

func TestTheMessageFormSeeksAndChangesTheCharset(t *testing.T) {
	s := startSite(t)
	transactor := s.client(kgo.TransactionalID("t"))
	for _, commit := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit} {
		record := &kgo.Record{Topic: "logs", Partition: 2, Value: []byte("\xd6\xd0\xce\xc4\r\n\tat Main.java:1")}
		if err := cmp.Or(transactor.BeginTransaction(), transactor.ProduceSync(t.Context(), record).FirstErr(), transactor.EndTransaction(t.Context(), commit)); err != nil {
			t.Fatal(err)
		}
	}
	b := newBrowser(t, s.root(), password)
	b.open("messages?topic=logs&partition=2")
	b.awaitText(".aborted", `\xd6\xd0\xce\xc4\r`)
	b.awaitText(".between", "commit marker")
	b.inspect("messages-transactions")

	run(b, chromedp.SendKeys(chromedp.CSS("[name=time]"), "15m"))
	b.navigate(chromedp.SendKeys(chromedp.CSS("[name=offset]"), "2"+kb.Enter)) // which clears the time
	b.expect(`document.querySelector("tbody a").textContent === "2" && !document.querySelector(".aborted")`)
	b.navigate(chromedp.SendKeys(chromedp.CSS("[name=charset]"), kb.ArrowDown))
	b.awaitText(".value", "中文\\r\n\tat Main.java:1")

	b.locked(func() { b.outage = true })
	b.navigate(chromedp.SendKeys(chromedp.CSS("[name=time]"), "noon"+kb.Enter))
	b.awaitText("main", `"time" must be a time such as`)
	b.inspect("bad-request")
}

func TestARefreshKeepsScrollFocusTypingAndSelection(t *testing.T) {
	s := startSite(t)
	for i := range 60 {
		s.write(fmt.Sprintf("logs/m%02d.log", i), fmt.Sprintln("line", i))
	}
	b := newBrowser(t, s.root(), password)
	b.open("")
	b.awaitText(".pager", "1 to 50 of 60")
	b.awaitText(".alert", "collector")
	b.expect(`document.styleSheets[0].insertRule("table { min-width: 2000px }"), true`) // so that it scrolls sideways
	run(b, chromedp.SendKeys(chromedp.CSS("[name=filter]"), "half typed"))
	b.expect(`window.field = document.activeElement, field.setSelectionRange(2, 2), field.scrollIntoView({block: "center"}),
		window.table = document.querySelector(".table"), table.scrollLeft = 40, window.y = field.getBoundingClientRect().top, scrollY > 0`)
	s.write("logs/a.log", "new\n")
	b.awaitText(".pager", "1 to 50 of 61")
	b.expect(`document.activeElement === field && field.value === "half typed" && field.selectionStart === 2`)
	b.expect(`table.isConnected && table.scrollLeft === 40 && Math.abs(field.getBoundingClientRect().top - y) < 2`)

	b.expect(`window.link = document.querySelector("tbody tr:nth-child(9) a"), link.focus(), true`)
	s.write("logs/b.log", "new\n")
	b.awaitText(".pager", "of 62")
	b.expect(`document.activeElement === link && link.closest("tr").rowIndex === 10`)

	b.expect(`getSelection().selectAllChildren(document.querySelector(".pager span")), true`)
	s.write("logs/c.log", "new\n")
	agenttest.AwaitRecords(t, s.broker, "logs", 63)
	b.awaitRefresh()
	b.expect(`getSelection().toString() === "1 to 50 of 62"`)
	b.awaitText("#pause", "Paused for selection")
	b.expect(`getSelection().removeAllRanges(), true`)
	b.awaitText(".pager", "of 63")

	b.navigate(chromedp.Evaluate[chromedp.Void](`field.value = "M1", field.form.requestSubmit()`))
	b.expect(`document.querySelectorAll("tbody tr").length === 10`)
	b.open("messages?topic=logs")
	s.write("logs/a.log", "the newest line\n")
	b.awaitText("tbody tr:first-child", "the newest line")
	run(b, chromedp.Click(chromedp.CSS("#pause")))
	b.awaitText("#pause", "Paused")
}

func TestAPageSaysWhenTheAgentIsGoneAndRecovers(t *testing.T) {
	s := startSite(t)
	b := newBrowser(t, s.root(), password)
	b.open("")
	b.awaitText("#pause", "Live")
	b.locked(func() { b.outage = true })
	s.Kill()
	b.awaitText("#silence:not([hidden])", "The agent does not answer")
	b.awaitText(".graph", "buffer")
	b.inspect("no-answer")
	s.write("logs/later.log", "line\n")
	s.start()
	b.awaitText("main", "later.log")
	b.expect(`document.getElementById("silence").hidden && document.getElementById("pause").textContent === "Live"`)
}

func TestOnlyTheRightPasswordOpensTheConsole(t *testing.T) {
	s := startSite(t)
	b := newBrowser(t, s.root(), "admin")
	b.locked(func() { b.outage = true })
	if status := run(b, chromedp.NavigateResponse(s.root()+"topics")).Status; status != 401 || strings.Contains(b.text("body"), "logs") {
		t.Errorf("a wrong password got status %d and %q", status, b.text("body"))
	}
	b.locked(func() { b.passwords = []string{password} })
	b.open("topics")
	b.awaitText("tbody", "logs")
	b.awaitRefresh()
	b.awaitText("#pause", "Live")
}

func TestALostBrokerStandsOut(t *testing.T) {
	cluster, monitor := agenttest.NewCluster(t, 3, nil), agenttest.FreeAddr(t)
	watched, lost := cluster.Brokers[0], cluster.Brokers[2]
	watched.Blocks = fmt.Sprintf("}\nmonitor {\nlisten = %q\n", monitor)
	cluster.Start()
	agenttest.CreateTopic(t, watched.Addr, "copied", 3, 3, nil)
	agenttest.CreateTopic(t, watched.Addr, "single", 3, 1, nil)
	b := newBrowser(t, "http://"+monitor+"/")
	b.open("")
	b.awaitText("main", "This agent is a broker alone")
	lost.Kill()
	b.awaitText("main", "1 broker down")
	b.awaitText("main", "3 partitions under-replicated")
	b.inspect("cluster-pipeline")
	b.follow("Brokers")
	b.awaitText("tr.bad", "down")
	b.inspect("cluster-brokers")
	b.follow("Topics")
	b.awaitText(`[data-key="single"].bad`, "offline")
	b.awaitText(`[data-key="copied"].warning`, "under-replicated")
	b.inspect("cluster-topics")
	b.follow("copied")
	b.awaitText("s", fmt.Sprint(lost.ID))
	b.inspect("cluster-topic")
}

func TestAShipperWithoutABrokerSaysSo(t *testing.T) {
	monitor := agenttest.FreeAddr(t)
	agenttest.Start(t, agenttest.WritePipeline(t, t.TempDir(), fmt.Sprintf(`
		monitor { listen = %q }
		source "tail" "app" {
		  paths    = ["*.log"]
		  channels = [channel.buffer]
		}
		channel "memory" "buffer" {}
		sink "stdout" "out" { channel = channel.buffer }
	`, monitor))).AwaitListener(monitor)
	b := newBrowser(t, "http://"+monitor+"/")
	b.open("")
	b.awaitText(".graph", "stdout")
	b.follow("Topics")
	b.awaitText("h1", "No bundled broker")
	b.inspect("no-broker")
	b.follow("Dead letters")
	b.awaitText("main", "There are none")
}
