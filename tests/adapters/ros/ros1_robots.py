"""A ROS master on the port of ROS_MASTER_URI, and simulated robots behind move_base action servers.

The namespace says how a robot behaves. Each prints the goals that it gets and the cancellations that it obeys.
"""

import math
import os
import sys
import time

sys.path.append("/usr/lib/python3/dist-packages")

import actionlib
import rospy
from move_base_msgs.msg import MoveBaseAction, MoveBaseFeedback
from rosmaster.master import Master

ROBOTS = {"robot_0": 0j, "robot_1": 4 + 0j, "aborts": 0j, "silent": 0j, "slow": 4 + 0j}


def say(*words):
    os.write(1, (" ".join(map(str, words)) + "\n").encode())


class Robot:
    def __init__(self, name, at):
        self.name, self.at, self.stride = name, at, 0.0 if name == "slow" else 0.25
        self.server = actionlib.SimpleActionServer(f"{name}/move_base", MoveBaseAction, self.drive, auto_start=False)
        self.server.start()

    def drive(self, goal):
        pose = goal.target_pose.pose
        target, yaw = complex(pose.position.x, pose.position.y), 2 * math.atan2(pose.orientation.z, pose.orientation.w)
        say(self.name, goal.target_pose.header.frame_id, f"{target.real:g} {target.imag:g} {yaw:.2f}")
        time.sleep(1000 if self.name == "silent" else 0.05)
        if self.name == "aborts":
            return self.server.set_aborted(text="no plan")
        while not self.server.is_preempt_requested():
            ahead, feedback = target - self.at, MoveBaseFeedback()
            self.at += ahead * min(1, self.stride / (abs(ahead) or 1))
            seen = feedback.base_position
            seen.header.frame_id, seen.pose.position.x, seen.pose.position.y = "map", self.at.real, self.at.imag
            self.server.publish_feedback(feedback)
            time.sleep(0.01)
            if abs(ahead) < 1e-9:
                return self.server.set_succeeded()
        say(self.name, "cancelled")
        return self.server.set_preempted()


if __name__ == "__main__":
    Master(int(os.environ["ROS_MASTER_URI"].rpartition(":")[2])).start()
    rospy.init_node("robots")
    robots = [Robot(*each) for each in ROBOTS.items()]
    say("ready")
    rospy.spin()
