<?xml version="1.0"?>
<!-- A made-up humanoid of 21.6 kg, with flat feet, arms and a head. -->
<robot name="humanoid" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="parts.xacro"/>
  <xacro:box name="trunk" mass="8.0" x="0.14" y="0.22" z="0.34" at="0 0 0.19"/>
  <xacro:box name="head" mass="1.0" x="0.12" y="0.11" z="0.13" at="0 0 0.08"/>
  <xacro:hinge name="neck" parent="trunk" child="head" at="0 0 0.37" axis="0 0 1" lower="-1" upper="1" effort="4" speed="10"/>

  <xacro:macro name="side" params="side sign">
    <xacro:box name="${side}_pelvis" mass="0.6" x="0.05" y="0.05" z="0.04"/>
    <xacro:box name="${side}_hip" mass="0.6" x="0.05" y="0.05" z="0.04"/>
    <xacro:box name="${side}_thigh" mass="1.8" x="0.07" y="0.06" z="0.2" at="0 0 -0.14"/>
    <xacro:box name="${side}_shank" mass="1.2" x="0.05" y="0.05" z="0.22" at="0 0 -0.13"/>
    <xacro:box name="${side}_ankle" mass="0.2" x="0.03" y="0.03" z="0.03"/>
    <xacro:box name="${side}_foot" mass="0.5" x="0.18" y="0.07" z="0.02" at="0.03 0 -0.03"/>
    <xacro:hinge name="${side}_hip_yaw" parent="trunk" child="${side}_pelvis" at="0 ${0.09*sign} -0.02" axis="0 0 1" lower="-1" upper="1" effort="40" speed="25"/>
    <xacro:hinge name="${side}_hip_roll" parent="${side}_pelvis" child="${side}_hip" at="0 0 -0.04" axis="1 0 0" lower="-0.6" upper="0.6" effort="60" speed="25"/>
    <xacro:hinge name="${side}_hip_pitch" parent="${side}_hip" child="${side}_thigh" at="0 0 0" axis="0 1 0" lower="-2" upper="1" effort="60" speed="25"/>
    <xacro:hinge name="${side}_knee" parent="${side}_thigh" child="${side}_shank" at="0 0 -0.27" axis="0 1 0" lower="0" upper="2.4" effort="80" speed="20"/>
    <xacro:hinge name="${side}_ankle_pitch" parent="${side}_shank" child="${side}_ankle" at="0 0 -0.27" axis="0 1 0" lower="-1" upper="0.7" effort="30" speed="25"/>
    <xacro:hinge name="${side}_ankle_roll" parent="${side}_ankle" child="${side}_foot" at="0 0 0" axis="1 0 0" lower="-0.4" upper="0.4" effort="20" speed="25"/>

    <xacro:box name="${side}_arm" mass="0.9" x="0.05" y="0.05" z="0.18" at="0 0 -0.09"/>
    <xacro:box name="${side}_forearm" mass="0.5" x="0.04" y="0.04" z="0.17" at="0 0 -0.095"/>
    <xacro:hinge name="${side}_shoulder" parent="trunk" child="${side}_arm" at="0 ${0.17*sign} 0.32" axis="0 1 0" lower="-2.5" upper="1.5" effort="15" speed="25"/>
    <xacro:hinge name="${side}_elbow" parent="${side}_arm" child="${side}_forearm" at="0 0 -0.19" axis="0 1 0" lower="-2.2" upper="0.2" effort="15" speed="25"/>
  </xacro:macro>
  <xacro:side side="left" sign="1"/>
  <xacro:side side="right" sign="-1"/>
</robot>
