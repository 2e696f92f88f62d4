package header

import (
	"strings"
	"testing"
	"time"
)

var (
	shanghai = time.FixedZone("CST", 8*3600)
	receipt  = time.Date(2026, 3, 4, 12, 0, 0, 0, time.UTC)
)

// describe gives the header's fields, its time in UTC, and the body.
func describe(p *Parser, message string) (fields, at, body string) {
	var h Header
	p.Parse(&h, []byte(message))
	var found []string
	for field, value := range h.Values {
		if len(value) > 0 && Field(field) <= Severity {
			found = append(found, string(value))
		} else if len(value) > 0 {
			found = append(found, Names[field]+"="+string(value))
		}
	}
	if !h.Time.Equal(receipt) {
		at = h.Time.UTC().Format("2006-01-02 15:04:05.999999999")
	}
	return strings.Join(found, " "), at, message[h.BodyAt:]
}

const ten = "2026-03-03 02:00:00" // ten o'clock in Shanghai

// An empty time is that of receipt.
var forms = []struct{ name, message, fields, time, body string }{
	{"RFC 3164", "<34>Mar  3 10:00:00 mymachine su: 'su root' failed", "auth crit host=mymachine app=su", ten, "'su root' failed"},
	{"pid", "<22>Mar 03 10:00:00 mx postfix/smtpd[812]: connect", "mail info host=mx app=postfix/smtpd pid=812", ten, "connect"},
	{"pid without colon", "<13>Mar  3 10:00:00 h proc[10] up", "user notice host=h app=proc pid=10", ten, "up"},
	{"one space", "<0>Dec 5 10:00:00 h a: b", "kern emerg host=h app=a", "2025-12-05 02:00:00", "b"},
	{"glibc", "<30>Mar  3 10:00:00 cron[7]:  two", "daemon info app=cron pid=7", ten, " two"},
	{"no host", "<13>Mar  3 10:00:00 kernel: oops", "user notice app=kernel", ten, "oops"},
	{"no host or tag", "<13>Mar  3 10:00:00 Fan speed is low", "user notice", ten, "Fan speed is low"},
	{"address, no tag", "<13>Mar  3 10:00:00 10.0.0.99 Use the BFG!", "user notice host=10.0.0.99", ten, "Use the BFG!"},
	{"IPv6 host", "<13>Mar  3 10:00:00 fe80::1 a: b", "user notice host=fe80::1 app=a", ten, "b"},
	{"C++ name", "<13>Mar  3 10:00:00 Pool::run failed", "user notice", ten, "Pool::run failed"},
	{"URL", "<13>Mar  3 10:00:00 GET http://x/", "user notice", ten, "GET http://x/"},
	{"CEF", "<13>Mar  3 10:00:00 fw.example.com CEF:0|a|b", "user notice host=fw.example.com", ten, "CEF:0|a|b"},
	{"no timestamp", "<14>Fan speed is low", "user info", "", "Fan speed is low"},
	{"word and colon", "<14>Warning: fan", "user info", "", "Warning: fan"},
	{"tag only", "<14>sshd[9]: hi", "user info app=sshd pid=9", "", "hi"},
	{"no priority", "Mar  3 10:00:00 h a[1]: b", "host=h app=a pid=1", ten, "b"},
	{"application line", "2026-03-03 10:00:00,5 ERROR x", "", ten + ".5", "2026-03-03 10:00:00,5 ERROR x"},
	{"plain text", "hello", "", "", "hello"},
	{"priority too high", "<192>x", "", "", "<192>x"},
	{"priority alone", "<191>", "local7 debug", "", ""},
	{"RFC 3339", "<13>2026-03-03T10:00:00.123456-05:00 h a: b", "user notice host=h app=a", "2026-03-03 15:00:00.123456", "b"},
	{"compact offset", "<13>2026-03-03T10:00:00+0800 h a: b", "user notice host=h app=a", ten, "b"},
	{"H3C", "<189>Mar  3 10:00:00 2026 H3C %%10SHELL/5/SHELL_LOGIN: x", "local7 notice host=H3C", ten, "%%10SHELL/5/SHELL_LOGIN: x"},
	{"Huawei", "<188>Mar  3 2024 10:00:00+08:00 HW %%01IFNET/4/LINK(l)[0]:x", "local7 warning host=HW", "2024-03-03 02:00:00", "%%01IFNET/4/LINK(l)[0]:x"},
	{"number, no year", "<13>Mar  3 10:00:00 2000 packets lost", "user notice", ten, "2000 packets lost"},
	{"impossible date", "<13>Feb 30 10:00:00 h a: b", "user notice", "", "Feb 30 10:00:00 h a: b"},
	{"far year", "<13>9999-03-03T10:00:00Z h a: b", "user notice", "", "9999-03-03T10:00:00Z h a: b"},
	{"IOS", "<189>42: Mar  3 10:00:00.123: %LINK-3-UPDOWN: port down", "local7 notice sequence=42", ten + ".123", "%LINK-3-UPDOWN: port down"},
	{"IOS origin", "<189>42: r1: *Mar  3 02:00:00 UTC: %SYS-5-CONFIG_I: x", "local7 notice host=r1 sequence=42", ten, "%SYS-5-CONFIG_I: x"},
	{"IOS two counters", "<189>42: 000007: .Mar  3 10:00:00 CST: %SYS-5-X: x", "local7 notice sequence=42: 000007", ten, "%SYS-5-X: x"},
	{"IOS no time", "<189>42: %SYS-5-X: x", "local7 notice sequence=42", "", "%SYS-5-X: x"},
	{"number, no counter", "<13>404: not found", "user notice", "", "404: not found"},
	{"NX-OS", "<189>: 2026 Mar  3 02:00:00 UTC: %ETHPORT-5-IF_UP: x", "local7 notice", ten, "%ETHPORT-5-IF_UP: x"},
	{"ASA", "<166>Mar 03 2026 10:00:00 asa1 : %ASA-6-302013: Built", "local4 info host=asa1", ten, "%ASA-6-302013: Built"},
	{"ASA no host", "<166>Mar 03 2026 10:00:00: %ASA-6-302013: Built", "local4 info", ten, "%ASA-6-302013: Built"},
	{"ASA bare", "<166>%ASA-6-302013: Built", "local4 info", "", "%ASA-6-302013: Built"},
	{"FortiGate", `<189>date=2026-03-03 time=10:00:00 msg="a: b"`, "local7 notice", "", `date=2026-03-03 time=10:00:00 msg="a: b"`},
	{"GBK", "<13>Mar  3 10:00:00 \xd6\xd0 \xce\xc4: x", "user notice", ten, "\xd6\xd0 \xce\xc4: x"},
	{"control bytes", "<13>Mar  3 10:00:00 h a: \x1b[31m\x00\t", "user notice host=h app=a", ten, "\x1b[31m\x00\t"},
	{"RFC 5424", "<165>1 2026-03-03T02:00:00.003Z h a 1 ID47 - \xEF\xBB\xBFhi", "local4 notice host=h app=a pid=1 msgid=ID47", ten + ".003", "hi"},
	{"all nil", "<13>1 - - - - - -", "user notice", "", ""},
	{"structured data", `<13>1 - h - - - [a@1 b="\"] \\" c="中"][d] [e] f`, `user notice host=h structured_data=[a@1 b="\"] \\" c="中"][d]`, "", "[e] f"},
	{"unclosed data", `<13>1 - h - - - [a b="c] d`, "user notice host=h", "", `[a b="c] d`},
	{"GBK data", "<13>1 - h - - - [a b=\"\xd6\xd0\"] d", "user notice host=h", "", "[a b=\"\xd6\xd0\"] d"},
	{"Heroku", "<40>1 2026-03-03T02:00:00+00:00 host app web.3 - State changed", "syslog emerg host=host app=app pid=web.3", ten, "State changed"},
	{"a one, no version", "<13>1 fan of four has just failed", "user notice", "", "1 fan of four has just failed"},
}

func TestFormsThatDevicesSend(t *testing.T) {
	p := NewParser(shanghai)
	p.SetNow(receipt)
	for _, form := range forms {
		if fields, at, body := describe(p, form.message); fields != form.fields || at != form.time || body != form.body {
			t.Errorf("%s:\n got %q %q %q\nwant %q %q %q", form.name, fields, at, body, form.fields, form.time, form.body)
		}
	}
}

func TestAMissingYearIsTheNearest(t *testing.T) {
	p := NewParser(time.UTC)
	for _, c := range []struct{ now, stamp, want string }{
		{"2027-01-01", "Dec 31 23:59:59", "2026-12-31 23:59:59"},
		{"2027-12-31", "Dec 31 23:59:59", "2027-12-31 23:59:59"},
		{"2026-12-31", "Jan  1 00:00:01", "2027-01-01 00:00:01"},
		{"2027-03-01", "Feb 29 08:00:00", "2028-02-29 08:00:00"},
	} {
		now, _ := time.Parse(time.DateOnly, c.now)
		p.SetNow(now)
		if _, got, _ := describe(p, "<13>"+c.stamp+" x"); got != c.want {
			t.Errorf("%s on %s is %s, want %s", c.stamp, c.now, got, c.want)
		}
	}
}

func TestParsingAllocatesNothing(t *testing.T) {
	p := NewParser(shanghai)
	p.SetNow(receipt)
	var h Header
	for _, form := range forms {
		message := []byte(form.message)
		if allocations := testing.AllocsPerRun(10, func() { p.Parse(&h, message) }); allocations > 0 {
			t.Errorf("%s: %v allocations", form.name, allocations)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, form := range forms {
		f.Add([]byte(form.message))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		p := NewParser(shanghai)
		p.SetNow(receipt)
		var h Header
		p.Parse(&h, message)
		for field := Host; field < Fields; field++ {
			if !strings.Contains(string(message[:h.BodyAt]), string(h.Values[field])) {
				t.Errorf("%s is %q, which doesn't precede the body", Names[field], h.Values[field])
			}
		}
		if !time.Unix(0, h.Time.UnixNano()).Equal(h.Time) {
			t.Errorf("an event can't hold the time %v", h.Time)
		}
	})
}
