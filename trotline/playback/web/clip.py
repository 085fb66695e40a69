"""`trotline motion --web`: a clip on its robot, with a slider for the time."""

from contextlib import closing

from environments.robots.visuals import Visuals, read_visuals
from trotline.playback.clip_player import ClipPlayer
from trotline.playback.web import readouts
from trotline.playback.web.address import Address
from trotline.playback.web.figure import Figure, aim, extent
from trotline.playback.web.ground import Ground
from trotline.playback.web.page import Page
from trotline.playback.web.timeline import Timeline


def serve(player: ClipPlayer, robot_source: str, address: Address) -> None:
    with closing(Page(address)) as page:
        page.run(ClipView(page, player, read_visuals(player.robot, robot_source)).advance)


class ClipView:
    def __init__(self, page: Page, player: ClipPlayer, visuals: Visuals) -> None:
        self._player, clip, robot = player, player.clip, player.robot
        middle, radius = extent(robot, visuals)
        self._world, self._lift = page.scene.add_frame("/world", show_axes=False), robot.height + middle[2]
        self._figure = Figure(page.scene, "/world/robot", robot, visuals)
        self._ground = Ground(page.scene, "/world/ground", player.terrain, radius)
        aim(page.camera, radius, player.azimuth)
        page.gui.add_html(readouts.heading(player.name, (*clip.notes, visuals.note)))
        self._timeline = Timeline(page, len(clip), clip.dt)
        self.advance(0.0)

    def advance(self, seconds: float) -> None:
        self._player.frame = self._timeline.advance(seconds)
        self._timeline.show()
        self._figure.pose(*(pose := self._player.pose))
        self._world.position = -pose.position[0], -pose.position[1], -self._lift
        self._ground.follow(pose.position)
