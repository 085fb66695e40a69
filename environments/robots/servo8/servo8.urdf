<?xml version="1.0"?>
<!-- A 1 kg quadruped with a hip and a knee servo on each leg. The trunk holds the battery and the hip
     servos, and each thigh holds its knee's. With all joints at 0 the legs point straight down.
     It is short and wide because its legs cannot reach sideways: it turns by dragging its feet. -->
<robot name="servo8">
  <link name="trunk">
    <inertial>
      <origin xyz="0 0 0"/><mass value="0.64"/>
      <inertia ixx="0.00101" iyy="0.00147" izz="0.00227" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0"/><geometry><box size="0.16 0.13 0.045"/></geometry></visual>
    <collision><origin xyz="0 0 0"/><geometry><box size="0.16 0.13 0.045"/></geometry></collision>
  </link>

  <joint name="front_left_hip" type="revolute">
    <parent link="trunk"/><child link="front_left_thigh"/><origin xyz="0.06 0.08 0"/>
    <axis xyz="0 1 0"/><limit lower="-0.8" upper="2.2" effort="1.08" velocity="7.5"/>
  </joint>
  <link name="front_left_thigh">
    <inertial>
      <origin xyz="0 0 -0.055"/><mass value="0.07"/>
      <inertia ixx="3.22e-05" iyy="3.38e-05" izz="8.9e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.04"/><geometry><box size="0.022 0.022 0.08"/></geometry></visual>
    <collision><origin xyz="0 0 -0.04"/><geometry><box size="0.022 0.022 0.08"/></geometry></collision>
  </link>
  <joint name="front_left_knee" type="revolute">
    <parent link="front_left_thigh"/><child link="front_left_shank"/><origin xyz="0 0 -0.08"/>
    <axis xyz="0 1 0"/><limit lower="-2.7" upper="-0.1" effort="1.08" velocity="7.5"/>
  </joint>
  <link name="front_left_shank">
    <inertial>
      <origin xyz="0 0 -0.035"/><mass value="0.015"/>
      <inertia ixx="8.12e-06" iyy="8.18e-06" izz="3.05e-07" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.035"/><geometry><box size="0.012 0.01 0.07"/></geometry></visual>
    <collision><origin xyz="0 0 -0.035"/><geometry><box size="0.012 0.01 0.07"/></geometry></collision>
  </link>
  <joint name="front_left_ankle" type="fixed">
    <parent link="front_left_shank"/><child link="front_left_foot"/><origin xyz="0 0 -0.08"/>
  </joint>
  <link name="front_left_foot">
    <inertial>
      <origin xyz="0 0 0"/><mass value="0.005"/>
      <inertia ixx="2e-07" iyy="2e-07" izz="2e-07" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0"/><geometry><sphere radius="0.01"/></geometry></visual>
    <collision><origin xyz="0 0 0"/><geometry><sphere radius="0.01"/></geometry></collision>
  </link>

  <joint name="front_right_hip" type="revolute">
    <parent link="trunk"/><child link="front_right_thigh"/><origin xyz="0.06 -0.08 0"/>
    <axis xyz="0 1 0"/><limit lower="-0.8" upper="2.2" effort="1.08" velocity="7.5"/>
  </joint>
  <link name="front_right_thigh">
    <inertial>
      <origin xyz="0 0 -0.055"/><mass value="0.07"/>
      <inertia ixx="3.22e-05" iyy="3.38e-05" izz="8.9e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.04"/><geometry><box size="0.022 0.022 0.08"/></geometry></visual>
    <collision><origin xyz="0 0 -0.04"/><geometry><box size="0.022 0.022 0.08"/></geometry></collision>
  </link>
  <joint name="front_right_knee" type="revolute">
    <parent link="front_right_thigh"/><child link="front_right_shank"/><origin xyz="0 0 -0.08"/>
    <axis xyz="0 1 0"/><limit lower="-2.7" upper="-0.1" effort="1.08" velocity="7.5"/>
  </joint>
  <link name="front_right_shank">
    <inertial>
      <origin xyz="0 0 -0.035"/><mass value="0.015"/>
      <inertia ixx="8.12e-06" iyy="8.18e-06" izz="3.05e-07" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.035"/><geometry><box size="0.012 0.01 0.07"/></geometry></visual>
    <collision><origin xyz="0 0 -0.035"/><geometry><box size="0.012 0.01 0.07"/></geometry></collision>
  </link>
  <joint name="front_right_ankle" type="fixed">
    <parent link="front_right_shank"/><child link="front_right_foot"/><origin xyz="0 0 -0.08"/>
  </joint>
  <link name="front_right_foot">
    <inertial>
      <origin xyz="0 0 0"/><mass value="0.005"/>
      <inertia ixx="2e-07" iyy="2e-07" izz="2e-07" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0"/><geometry><sphere radius="0.01"/></geometry></visual>
    <collision><origin xyz="0 0 0"/><geometry><sphere radius="0.01"/></geometry></collision>
  </link>

  <joint name="hind_left_hip" type="revolute">
    <parent link="trunk"/><child link="hind_left_thigh"/><origin xyz="-0.06 0.08 0"/>
    <axis xyz="0 1 0"/><limit lower="-0.8" upper="2.2" effort="1.08" velocity="7.5"/>
  </joint>
  <link name="hind_left_thigh">
    <inertial>
      <origin xyz="0 0 -0.055"/><mass value="0.07"/>
      <inertia ixx="3.22e-05" iyy="3.38e-05" izz="8.9e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.04"/><geometry><box size="0.022 0.022 0.08"/></geometry></visual>
    <collision><origin xyz="0 0 -0.04"/><geometry><box size="0.022 0.022 0.08"/></geometry></collision>
  </link>
  <joint name="hind_left_knee" type="revolute">
    <parent link="hind_left_thigh"/><child link="hind_left_shank"/><origin xyz="0 0 -0.08"/>
    <axis xyz="0 1 0"/><limit lower="-2.7" upper="-0.1" effort="1.08" velocity="7.5"/>
  </joint>
  <link name="hind_left_shank">
    <inertial>
      <origin xyz="0 0 -0.035"/><mass value="0.015"/>
      <inertia ixx="8.12e-06" iyy="8.18e-06" izz="3.05e-07" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.035"/><geometry><box size="0.012 0.01 0.07"/></geometry></visual>
    <collision><origin xyz="0 0 -0.035"/><geometry><box size="0.012 0.01 0.07"/></geometry></collision>
  </link>
  <joint name="hind_left_ankle" type="fixed">
    <parent link="hind_left_shank"/><child link="hind_left_foot"/><origin xyz="0 0 -0.08"/>
  </joint>
  <link name="hind_left_foot">
    <inertial>
      <origin xyz="0 0 0"/><mass value="0.005"/>
      <inertia ixx="2e-07" iyy="2e-07" izz="2e-07" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0"/><geometry><sphere radius="0.01"/></geometry></visual>
    <collision><origin xyz="0 0 0"/><geometry><sphere radius="0.01"/></geometry></collision>
  </link>

  <joint name="hind_right_hip" type="revolute">
    <parent link="trunk"/><child link="hind_right_thigh"/><origin xyz="-0.06 -0.08 0"/>
    <axis xyz="0 1 0"/><limit lower="-0.8" upper="2.2" effort="1.08" velocity="7.5"/>
  </joint>
  <link name="hind_right_thigh">
    <inertial>
      <origin xyz="0 0 -0.055"/><mass value="0.07"/>
      <inertia ixx="3.22e-05" iyy="3.38e-05" izz="8.9e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.04"/><geometry><box size="0.022 0.022 0.08"/></geometry></visual>
    <collision><origin xyz="0 0 -0.04"/><geometry><box size="0.022 0.022 0.08"/></geometry></collision>
  </link>
  <joint name="hind_right_knee" type="revolute">
    <parent link="hind_right_thigh"/><child link="hind_right_shank"/><origin xyz="0 0 -0.08"/>
    <axis xyz="0 1 0"/><limit lower="-2.7" upper="-0.1" effort="1.08" velocity="7.5"/>
  </joint>
  <link name="hind_right_shank">
    <inertial>
      <origin xyz="0 0 -0.035"/><mass value="0.015"/>
      <inertia ixx="8.12e-06" iyy="8.18e-06" izz="3.05e-07" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.035"/><geometry><box size="0.012 0.01 0.07"/></geometry></visual>
    <collision><origin xyz="0 0 -0.035"/><geometry><box size="0.012 0.01 0.07"/></geometry></collision>
  </link>
  <joint name="hind_right_ankle" type="fixed">
    <parent link="hind_right_shank"/><child link="hind_right_foot"/><origin xyz="0 0 -0.08"/>
  </joint>
  <link name="hind_right_foot">
    <inertial>
      <origin xyz="0 0 0"/><mass value="0.005"/>
      <inertia ixx="2e-07" iyy="2e-07" izz="2e-07" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0"/><geometry><sphere radius="0.01"/></geometry></visual>
    <collision><origin xyz="0 0 0"/><geometry><sphere radius="0.01"/></geometry></collision>
  </link>
</robot>
