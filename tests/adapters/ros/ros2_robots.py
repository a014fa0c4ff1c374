"""Runs amarl's command line beside simulated robots that are behind real ROS 2 action servers.

Usage: ros2_robots.py list|goals ARGUMENTS..., for the two types that Nav2's releases give a goal's `poses`.
The namespace says how a robot behaves. Each prints the goals that it gets and the cancellations that it obeys.

There is no wheel of nav2_msgs, so the compiled action Fibonacci is given the fields of NavigateThroughPoses. Goals,
feedback, results and cancellations go through the middleware, but as keys to their fields, which stay in this process.
"""

import itertools
import math
import os
import signal
import sys
import threading
import time
import types

import rclpy
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Goals
from rclpy.action import ActionServer, CancelResponse
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from test_msgs.action import Fibonacci

from amarl.cli import main

KEYS, FIELDS = itertools.count(1), {}


def add_field(kind, name, default):
    def fields(message):
        if kind is Fibonacci.Goal:
            key = message.order = message.order or next(KEYS)
        else:
            (key,) = message.sequence = list(message.sequence) or [next(KEYS)]
        return FIELDS.setdefault(key, {})

    def read(message):
        return fields(message).setdefault(name, default())

    setattr(kind, name, property(read, lambda message, value: fields(message).update({name: value})))


def say(*words):
    os.write(1, (" ".join(map(str, words)) + "\n").encode())


class Robot:
    def __init__(self, name, at, context):
        self.name, self.at, self.stride = name, at, 0.0 if name in ("slow", "interrupts") else 0.25
        node = rclpy.create_node("navigator", namespace=name, context=context)
        self.server = ActionServer(
            node,
            Fibonacci,
            "navigate_through_poses",
            lambda goal: self.finish(goal),
            handle_accepted_callback=lambda goal: threading.Thread(target=self.drive, args=[goal], daemon=True).start(),
            cancel_callback=lambda _: CancelResponse.ACCEPT,
        )
        self.node = node

    def drive(self, goal):
        poses = getattr(goal.request.poses, "goals", goal.request.poses)
        targets = [complex(each.pose.position.x, each.pose.position.y) for each in poses]
        yaw = 2 * math.atan2(poses[-1].pose.orientation.z, poses[-1].pose.orientation.w)
        say(self.name, poses[0].header.frame_id, *(f"{each.real:g},{each.imag:g}" for each in targets), f"{yaw:.2f}")
        time.sleep(0.1)
        if self.name == "interrupts":
            os.kill(os.getpid(), signal.SIGINT)
        while targets and not goal.is_cancel_requested and self.name != "aborts":
            ahead, seen, feedback = targets[0] - self.at, PoseStamped(), Fibonacci.Feedback()
            self.at += ahead * min(1, self.stride / (abs(ahead) or 1))
            seen.header.frame_id, seen.pose.position.x, seen.pose.position.y = "map", self.at.real, self.at.imag
            feedback.current_pose = seen
            goal.publish_feedback(feedback)
            time.sleep(0.02)
            targets = targets[abs(ahead) < 1e-9 :]
        goal.execute()

    def finish(self, goal):
        result = Fibonacci.Result()
        if goal.is_cancel_requested:
            say(self.name, "cancelled")
            goal.canceled()
        elif self.name == "aborts":
            result.error_code, result.error_msg = 308, "no valid path"
            goal.abort()
        else:
            goal.succeed()
        return result


if __name__ == "__main__":
    add_field(Fibonacci.Goal, "poses", {"list": list, "goals": Goals}[sys.argv[1]])
    add_field(Fibonacci.Feedback, "current_pose", PoseStamped)
    add_field(Fibonacci.Result, "error_code", int)
    add_field(Fibonacci.Result, "error_msg", str)
    sys.modules["nav2_msgs.action"] = types.SimpleNamespace(NavigateThroughPoses=Fibonacci)
    context = rclpy.Context()
    rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
    executor = SingleThreadedExecutor(context=context)
    starts = {"ada": 0j, "bo": 4 + 0j, "aborts": 0j, "interrupts": 0j, "slow": 4 + 0j}
    for robot in [Robot(name, at, context) for name, at in starts.items()]:
        executor.add_node(robot.node)
    threading.Thread(target=executor.spin, daemon=True).start()
    os._exit(main(sys.argv[2:]))  # without waiting for the robots' threads
