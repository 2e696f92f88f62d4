package expr

import (
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/itchyny/timefmt-go"

	"github.com/millrace/millrace/internal/timezone"
)

func compileStrftime(c *compiler, args []*node, at hcl.Range) *node {
	if args[0].kind == kindTime {
		return c.errorf(at, "the format comes first: strftime(format, time)")
	}
	format, when, zone := c.literal(args[0], "the format"), c.as(kindTime, args[1]).eval, timezone.Local()
	if !strings.Contains(format, "%") {
		return c.errorf(args[0].at, `the format has no directive, and so gives the same text at all times; write it as "%%Y-%%m-%%d"`)
	}
	// The library copies a directive that it doesn't know.
	sample := timefmt.Format(time.Unix(0, 0).UTC(), strings.ReplaceAll(format, "%%", ""))
	if unknown := strings.Index(sample, "%"); unknown >= 0 {
		return c.errorf(args[0].at, "the format has a directive that strftime doesn't know, at %q; write a percent sign as %%%%",
			sample[unknown:])
	}
	if len(args) > 2 {
		if err := zone.UnmarshalText([]byte(c.literal(args[2], "the zone"))); err != nil {
			return c.errorf(args[2].at, "%v", err)
		}
	}
	n := trustedText(at, func(f *frame) value {
		t := time.Unix(0, when(f).unixNano).In(zone.Location)
		return f.keep(timefmt.AppendFormat(f.scratch, t, format))
	})
	n.prefix, _, _ = strings.Cut(format, "%")
	return n
}

func compileTimeFloor(c *compiler, args []*node, at hcl.Range) *node {
	when := c.as(kindTime, args[0]).eval
	step, err := time.ParseDuration(c.literal(args[1], "the duration"))
	if err != nil || step <= 0 {
		return c.errorf(args[1].at, `a duration is needed here, such as "10m"`)
	}
	return &node{kind: kindTime, at: at, eval: func(f *frame) value {
		return value{unixNano: time.Unix(0, when(f).unixNano).Truncate(step).UnixNano()}
	}}
}

func compileUnixMilli(c *compiler, args []*node, at hcl.Range) *node {
	when := c.as(kindTime, args[0]).eval
	return &node{kind: kindNumber, at: at, eval: func(f *frame) value {
		return value{number: float64(time.Unix(0, when(f).unixNano).UnixMilli())}
	}}
}

func compileNow(c *compiler, _ []*node, at hcl.Range) *node {
	c.inputs.Chance = true
	return &node{kind: kindTime, at: at, eval: func(*frame) value { return value{unixNano: time.Now().UnixNano()} }}
}
