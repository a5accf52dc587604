package wire

import (
	"fmt"
	"regexp"
)

// The topics on which a gate publishes. It listens on those named by a Kind.
const (
	TopicVerdict   = "verdict"
	TopicStatus    = "status"
	TopicDone      = "done"
	TopicCatalogue = "catalogue"
	TopicHeartbeat = "heartbeat"
)

// AllRobots stands for a robot's name in the topic that stops every robot.
const AllRobots = "all"

// Topic returns the full name of one of a robot's topics.
func Topic[T ~string](robot string, last T) string { return "aegis/" + robot + "/" + string(last) }

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

// CheckName refuses a name that could not be both a topic level and a file name.
func CheckName(name string) error {
	if !namePattern.MatchString(name) {
		return fmt.Errorf("%q is not a name: use up to 64 letters, digits, dots, hyphens and underscores, starting with a letter or digit", Clip(name, 80))
	}
	return nil
}

// CheckRobotName is CheckName for a robot.
func CheckRobotName(name string) error {
	if name == AllRobots {
		return fmt.Errorf("%q is kept for the topic that stops every robot: choose another name", name)
	}
	return CheckName(name)
}
