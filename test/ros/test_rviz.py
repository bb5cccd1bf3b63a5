import yaml

from legbridge.control.parameters import FrameParameters
from legbridge.ros.launching import plan


def test_the_view_follows_the_frames_names_and_the_namespace():
    text = plan.rviz_configuration(FrameParameters(odom="world", base="trunk"), "go2/")
    manager = yaml.safe_load(text)["Visualization Manager"]
    (robot,) = (one for one in manager["Displays"] if one["Name"] == "Robot")
    assert manager["Global Options"]["Fixed Frame"] == "go2/world"
    assert manager["Views"]["Current"]["Target Frame"] == "go2/trunk"
    assert robot["TF Prefix"] == "go2"
