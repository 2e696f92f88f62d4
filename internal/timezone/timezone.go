// Package timezone is a time zone as a setting.
package timezone

import (
	"fmt"
	"time"
	_ "time/tzdata" // zones must work on hosts without a zone database
)

// Zone is written as its IANA name, "UTC", "Local", or an offset such as "+08:00".
type Zone struct{ *time.Location }

// Local returns the machine's zone.
func Local() Zone { return Zone{time.Local} }

// UnmarshalText reads a zone's name or offset.
func (z *Zone) UnmarshalText(text []byte) error {
	name := string(text)
	if t, err := time.Parse("-07:00", name); err == nil {
		_, offset := t.Zone()
		z.Location = time.FixedZone(name, offset)
		return nil
	}
	location, err := time.LoadLocation(name)
	if err != nil || name == "" {
		return fmt.Errorf(`unknown time zone %q; write it as "Asia/Shanghai", "UTC", "Local" or "+08:00"`, name)
	}
	z.Location = location
	return nil
}
